// Draws the figures and labs that tools/web_edition.py leaves in a page, each as it comes into view.

const NARROW = 560; // pixels
const SLIDER_HEIGHT = 90; // as in urysohn_nb/plots/frames.py
const PLAY_MS = 450; // for each frame
const SCENE_LABELS = 110; // pixels of a scene's width that its labels take
const CLEAR = "rgba(0,0,0,0)";
const CONFIG = { responsive: true, displaylogo: false, showSendToCloud: false };

function add(parent, tag, properties = {}) {
  return parent.appendChild(Object.assign(document.createElement(tag), properties));
}

// Plotly's labels are escaped HTML.
function plain(label) {
  return new DOMParser().parseFromString(label ?? "", "text/html").body.textContent;
}

function ink() {
  return getComputedStyle(document.body).color;
}

function whenNear(box, draw) {
  const watcher = new IntersectionObserver(
    entries => {
      if (!entries.some(entry => entry.isIntersecting)) return;
      watcher.disconnect();
      draw();
    },
    { rootMargin: "600px" },
  );
  watcher.observe(box);
}

function themed(layout) {
  const font = { ...layout.font, color: ink() };
  return { ...layout, font, paper_bgcolor: CLEAR, plot_bgcolor: CLEAR };
}

// The browser's own slider works with a thumb and with the keyboard.
function addSlider(box, plot, caption, { steps, active, currentvalue }) {
  const label = add(box, "label");
  const words = add(label, "span");
  const input = add(label, "input", { type: "range", max: steps.length - 1, value: active });
  const name = () => {
    words.textContent = plain(currentvalue.prefix + steps[input.value].label);
    input.ariaValueText = words.textContent;
  };
  name();
  input.addEventListener("input", () => {
    const [traces, { "title.text": title, ...layout }] = steps[input.value].args;
    name();
    caption.textContent = plain(title);
    if (plot.data) Plotly.update(plot, traces, layout);
  });
}

function fitToPhone(layout) {
  layout.dragmode = false; // a swipe scrolls the page; the tool bar still zooms
  if (layout.scene) {
    const { x, y, z } = layout.scene.camera?.eye ?? { x: 1.25, y: 1.25, z: 1.25 };
    const eye = { x: 1.3 * x, y: 1.3 * y, z: 1.3 * z };
    Object.assign(layout.scene, { dragmode: "turntable", camera: { ...layout.scene.camera, eye } });
    layout.height = 380;
  }
}

function prepare(box) {
  const { data, layout } = JSON.parse(box.querySelector("script").textContent);
  // A caption wraps, where Plotly's title would be cut off.
  const caption = add(box, "p", { textContent: plain(layout.title?.text) });
  const plot = add(box, "div");
  layout.height ??= 420;
  if (layout.sliders) {
    addSlider(box, plot, caption, layout.sliders[0]);
    layout.height -= SLIDER_HEIGHT;
  }
  for (const key of ["title", "sliders", "width"]) delete layout[key];
  if (box.clientWidth < NARROW) fitToPhone(layout);
  plot.style.height = `${layout.height}px`;
  whenNear(box, () => Plotly.newPlot(plot, data, themed(layout), CONFIG).then(stopSpin));
}

// Plotly would spin a scene on at the mouse's last speed, for as long as the page is busy.
function stopSpin(plot) {
  const view = plot._fullLayout.scene?._scene.camera?.view;
  if (!view) return;
  const { idle } = Object.getPrototypeOf(view);
  view.idle = time => [view.lastT(), time].forEach(each => idle.call(view, each));
}

// A fresh copy of part of a frame, which tools/lab_frames.py stores once for all that share it.
function unshared(value, parts) {
  if (Array.isArray(value)) return value.map(each => unshared(each, parts));
  if (value === null || typeof value !== "object") return value;
  if ("part" in value) return unshared(parts[value.part], parts);
  const entries = Object.entries(value).map(([key, each]) => [key, unshared(each, parts)]);
  return Object.fromEntries(entries);
}

function drawInLab(plot, { data, layout, height }) {
  if (layout.scene) {
    // A scene grows with its height alone, so a narrow one would lose its sides.
    const scale = Math.min(1, (plot.clientWidth - SCENE_LABELS) / height);
    for (const side in layout.scene.aspectratio) layout.scene.aspectratio[side] *= scale;
    // It stays as the reader has turned it.
    const scene = plot._fullLayout?.scene?._scene;
    layout.scene.camera = scene?.getCamera() ?? layout.scene.camera;
    // Plotly would set the drag mode anew, and then ignore the mouse for half a second.
    if (scene) scene.updateFx = () => {};
  } else if (plot.parentNode.clientWidth < NARROW) {
    layout.dragmode = false;
  }
  const config = { ...CONFIG, displayModeBar: false };
  const sized = { ...themed(layout), height, width: undefined };
  return Plotly.react(plot, data, sized, config).then(stopSpin);
}

function layOut({ scores, messages, figures }, view) {
  view.scores.replaceChildren();
  for (const [name, value] of scores) {
    add(add(view.scores, "span", { textContent: name }), "b", { textContent: value });
  }
  view.messages.textContent = messages.map(([, text]) => text).join(" ");
  for (const [name, plot] of view.plots) plot.hidden = !figures.some(each => each.name === name);
  figures.forEach(({ name, width, height }, order) => {
    if (!view.plots.has(name)) view.plots.set(name, add(view.board, "div"));
    const style = { order, flex: `${width * 100} 1 ${width * 100}%`, height: `${height}px` };
    Object.assign(view.plots.get(name).style, style);
  });
}

function showFrame(frame, view) {
  layOut(frame, view);
  return Promise.all(frame.figures.map(figure => drawInLab(view.plots.get(figure.name), figure)));
}

function addControl(panel, { label, stops, start, kind }) {
  const row = add(panel, "div");
  const button = kind === "timeline" && add(row, "button", { textContent: "Play" });
  const field = add(row, "label");
  const words = add(field, "span", { textContent: label });
  const slider = { type: "range", max: stops.length - 1 };
  const input = kind === "choice" ? add(field, "select") : add(field, "input", slider);
  if (kind === "choice") input.append(...stops.map((stop, place) => new Option(stop, place)));
  const put = place => {
    input.value = place;
    if (kind !== "choice") words.textContent = input.ariaValueText = `${label}: ${stops[place]}`;
  };
  put(start);
  return { input, button, put, start };
}

function prepareLab(box) {
  const lab = JSON.parse(box.querySelector("script").textContent);
  const [panel, scores, board, messages] = ["controls", "scores", "plots", "messages"].map(
    className => add(box, "div", { className }),
  );
  const view = { scores, messages, board, plots: new Map() };
  const controls = lab.controls.map(control => addControl(panel, control));
  const frame = () => lab.frames[controls.map(({ input }) => input.value).join()];
  let drawing = Promise.resolve();
  let drawn, playing;
  // One frame at a time, and only the newest.
  const draw = () =>
    (drawing = drawing.then(() => {
      if (drawn !== frame()) return showFrame(unshared((drawn = frame()), lab.parts), view);
    }));
  const move = (control, place) => {
    control.put(place);
    if (!frame()) controls.forEach(other => other === control || other.put(other.start));
    return draw();
  };
  const play = async control => {
    const { input, button } = control;
    const run = (playing = {});
    button.textContent = "Pause";
    let place = input.value === input.max ? 0 : Number(input.value) + 1;
    for (; playing === run && place <= input.max; place++) {
      await Promise.all([move(control, place), new Promise(done => setTimeout(done, PLAY_MS))]);
    }
    if (playing === run) playing = null;
    if (!playing) button.textContent = "Play";
  };
  for (const control of controls) {
    control.input.addEventListener("input", () => {
      playing = null;
      move(control, control.input.value);
    });
    if (control.button) control.button.onclick = () => (playing ? (playing = null) : play(control));
  }
  layOut(unshared(frame(), lab.parts), view); // at once, or a link to a heading below would miss
  whenNear(box, draw);
}

// A picture fits the screen, and a tap opens it at full size.
function linkToItself(picture) {
  const link = Object.assign(document.createElement("a"), { href: picture.src });
  picture.replaceWith(link);
  link.append(picture);
}

function followTheme() {
  for (const plot of document.querySelectorAll(".js-plotly-plot")) {
    Plotly.relayout(plot, { "font.color": ink() });
  }
}

document.querySelectorAll(".live-figure").forEach(prepare);
document.querySelectorAll(".live-lab").forEach(prepareLab);
document.querySelectorAll(".cell_output img").forEach(linkToItself);
new MutationObserver(followTheme).observe(document.body, { attributeFilter: ["data-theme"] });
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", followTheme);
