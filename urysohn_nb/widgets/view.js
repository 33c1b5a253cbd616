// The browser half of view.py: draws each frame with Plotly.react and acknowledges it.

const PATIENCE_MS = 4000; // before a question is put again, and the reader told of the silence
const LONGEST_PATIENCE_MS = 32000;
const WHEEL_REST_MS = 250;
const SCENE_LABELS = 110; // pixels of a scene's width that its labels take
const TITLE_ROOM = 19; // pixels above a legend
const SMALLEST_SCENE = 0.4;
const ROOMY_SCENE = 1.2; // the width, less those labels, over the height
const CONFIG = {
  displaylogo: false,
  modeBarButtons: [["toImage", "resetViews"]],
};

const WAITING = "The plots appear when the running cells have finished.";
const SILENT = "Waiting for the kernel. If no cell is running, choose Run ▸ Run All Cells.";
const GONE = "The kernel was restarted, so this lab has stopped. Choose Run ▸ Run All Cells.";

// anywidget loads this module anew for each widget, so what views share hangs on the page.
const page = (globalThis.urysohnPage ??= {});
page.id ??= String(Math.random());
page.plotly ??= new Promise((resolve) => (page.resolve = resolve));

/** Take plotly.js, which comes once a page, even if the view that asked has gone meanwhile. */
function receivePlotly(model) {
  model.on("msg:custom", async (content, buffers) => {
    if (content.library !== "plotly" || page.received) return;
    page.received = true;
    const head = "const module = { exports: {} }, define = undefined;\n";
    const tail = "\nexport default module.exports;";
    const url = URL.createObjectURL(new Blob([head, buffers[0], tail], { type: "text/javascript" }));
    page.resolve((await import(url)).default);
    URL.revokeObjectURL(url);
  });
}

function send(model, content) {
  try {
    model.send(content);
  } catch {
    // The kernel has gone, which its silence tells the reader.
  }
}

/** Ask the kernel for whatever is missing: at first, and whenever the reader touches the lab. */
function keepInTouch(model, el, signal) {
  let timer = null;
  const ask = (patience) => {
    const needs = page.received ? {} : { needs_plotly: page.id };
    send(model, { has: model.get("frame").number, ...needs });
    timer = setTimeout(() => {
      el.classList.add("un-unanswered");
      ask(Math.min(2 * patience, LONGEST_PATIENCE_MS));
    }, patience);
  };
  const rest = () => {
    clearTimeout(timer);
    timer = null;
    el.classList.remove("un-unanswered");
  };
  const settle = () => {
    if (page.received && model.get("frame").number > 0) rest();
    else if (timer === null) ask(PATIENCE_MS); // an old state has come in place of a new one
  };
  const touch = (event) => {
    if (timer === null && event.target.closest?.(".un-lab")?.contains(el)) ask(PATIENCE_MS);
  };
  model.on("msg:custom", settle);
  model.on("change:frame", settle);
  for (const type of ["pointerdown", "keydown"]) {
    addEventListener(type, touch, { capture: true, signal });
  }
  signal.addEventListener("abort", () => {
    model.off(null, settle);
    rest();
  });
  ask(PATIENCE_MS);
}

function element(className, text = "", tag = "div") {
  return Object.assign(document.createElement(tag), { className, textContent: text });
}

/** The lab's code, folded away behind a button. */
class Code {
  constructor() {
    this.button = element("jupyter-button", "", "button");
    this.button.title = "The Python that makes what you see";
    this.text = element("", "", "pre");
    this.box = element("un-code");
    const copy = element("jupyter-button", "Copy", "button");
    this.box.append(copy, this.text);
    this.button.onclick = () => this.unfold(this.box.hidden);
    copy.onclick = () => {
      getSelection().selectAllChildren(this.text); // for Ctrl-C, on a page without a clipboard
      navigator.clipboard?.writeText(this.text.textContent).catch(() => {});
    };
    this.unfold(false);
  }

  unfold(open) {
    this.box.hidden = !open;
    this.button.textContent = open ? "Hide code" : "Show code";
    this.button.setAttribute("aria-expanded", open);
  }

  write(source = "") {
    this.button.hidden = !source;
    if (this.text.textContent !== source) this.text.textContent = source;
  }
}

/** One figure. It is not redrawn under the reader's hand, which would undo a rotation. */
class Figure {
  constructor(Plotly, name, redraw) {
    this.Plotly = Plotly;
    this.box = element("un-figure");
    this.plot = this.box.appendChild(element(""));
    this.plot.dataset.figure = name;
    this.listeners = new AbortController();
    const options = { capture: true, passive: true, signal: this.listeners.signal };
    const release = () => {
      if (!this.held) return;
      this.held = false;
      setTimeout(redraw); // after Plotly has seen the release
    };
    const wheel = () => {
      this.held = true;
      clearTimeout(this.wheelTimer);
      this.wheelTimer = setTimeout(release, WHEEL_REST_MS);
    };
    this.box.addEventListener("pointerdown", () => (this.held = true), options);
    this.box.addEventListener("wheel", wheel, options);
    for (const type of ["pointerup", "pointercancel"]) addEventListener(type, release, options);
  }

  scenes() {
    return Object.entries(this.plot._fullLayout ?? {}).filter(([, value]) => value?._scene);
  }

  contexts() {
    return this.scenes().map(([, scene]) => scene._scene.glplot?.gl);
  }

  async draw(json, colors) {
    const { clientWidth: width, clientHeight: height } = this.box;
    const look = JSON.stringify([width, height, colors]);
    if (this.held || !width || (json === this.json && look === this.look)) return;
    Object.assign(this, { json, look });
    const { data, layout } = JSON.parse(json);
    Object.assign(layout, {
      width,
      height,
      uirevision: "keep",
      paper_bgcolor: colors.paper,
      plot_bgcolor: colors.paper,
      font: { ...layout.font, color: colors.ink },
      modebar: { bgcolor: "rgba(0,0,0,0)", color: "#8A8A8A", activecolor: colors.ink },
    });
    if (layout.scene) fitScene(layout);
    for (const [key, { _scene: scene }] of this.scenes()) {
      // uirevision alone forgets the last turn of the wheel.
      if (layout[key]) layout[key].camera = scene.getCamera();
    }
    const before = this.contexts();
    await this.Plotly.react(this.plot, data, layout, CONFIG);
    for (const [, { _scene: scene }] of this.scenes()) followMouse(scene);
    // A legend that wraps grows upwards, and would cover the title.
    const top = TITLE_ROOM + (this.plot._fullLayout.legend?._height ?? 0);
    if (layout.title?.text && !layout.scene && top > layout.margin?.t) {
      await this.Plotly.relayout(this.plot, { "margin.t": top });
    }
    const after = this.contexts();
    before.filter((gl) => !after.includes(gl)).forEach(releaseContext);
  }

  remove() {
    const contexts = this.contexts();
    this.listeners.abort();
    this.Plotly.purge(this.plot);
    contexts.forEach(releaseContext);
    this.box.remove();
  }
}

/** Make a scene turn as far as it is dragged, whenever that is. */
function followMouse(scene) {
  // At each frame Plotly would set the drag mode anew, and ignore the mouse for half a second.
  scene.updateFx = () => {};
  // It would also spin on at the mouse's last speed, for as long as the page is busy.
  const { view } = scene.camera;
  const { idle } = Object.getPrototypeOf(view);
  view.idle = (time) => [view.lastT(), time].forEach((each) => idle.call(view, each));
}

/** A scene grows with its height alone, so a narrow one would lose its sides and their labels. */
function fitScene(layout) {
  const { width, height, scene } = layout;
  const room = (width - SCENE_LABELS) / (height - (layout.margin?.t ?? 0));
  const scale = Math.min(1, Math.max(room, SMALLEST_SCENE));
  for (const side in scene.aspectratio) scene.aspectratio[side] *= scale;
  const title = scene.zaxis?.title;
  if (room > ROOMY_SCENE || !title?.text) return;
  // The upright axis stays upright as the scene turns, so its name can stand at the edge.
  const text = title.text.replace(/[&$]/g, (sign) => `&#${sign.charCodeAt(0)};`);
  const place = { xref: "paper", yref: "paper", x: 0, y: 0.68, xanchor: "left", yanchor: "middle" };
  const label = { text, font: title.font, showarrow: false, textangle: -90, ...place };
  layout.annotations = [...(layout.annotations ?? []), label];
  title.text = "";
}

/** A page may hold only a few WebGL contexts, and the garbage collector frees them late. */
function releaseContext(gl) {
  gl?.getExtension("WEBGL_lose_context")?.loseContext();
}

function render({ model, el }) {
  const scores = element("un-scores");
  const messages = element("un-messages");
  const loading = element("un-loading", WAITING);
  const code = new Code();
  const head = element("un-head");
  head.append(scores, code.button);
  const board = element("un-figures");
  messages.setAttribute("role", "status");
  el.classList.add("un-view");
  el.append(element("un-silent", SILENT), element("un-gone", GONE));
  el.append(head, messages, code.box, loading, board);

  const figures = new Map();
  let queue = Promise.resolve();
  let waiting = false;
  let removed = false;

  function write(frame) {
    const score = ([name, value]) => {
      const box = element("un-score");
      box.append(element("un-score-name", name), element("un-score-value", value));
      return box;
    };
    scores.replaceChildren(...frame.scores.map(score));
    messages.replaceChildren(...frame.messages.map(([kind, text]) => element(`un-${kind}`, text)));
    code.write(frame.code);
    el.classList.toggle("un-outdated", Boolean(frame.outdated));
  }

  function arrange(Plotly, frame) {
    for (const [name, figure] of figures) {
      if (frame.figures.some((wanted) => wanted.name === name)) continue;
      figure.remove();
      figures.delete(name);
    }
    frame.figures.forEach(({ name, width, height }, order) => {
      if (!figures.has(name)) {
        figures.set(name, new Figure(Plotly, name, redraw));
        board.append(figures.get(name).box);
      }
      const style = { order, flex: `${width * 100} 1 ${width * 100}%`, height: `${height}px` };
      Object.assign(figures.get(name).box.style, style);
    });
  }

  async function draw() {
    write(model.get("frame"));
    const Plotly = await page.plotly;
    waiting = false;
    const frame = model.get("frame");
    if (removed || frame.number === 0) return;
    loading.remove();
    write(frame);
    arrange(Plotly, frame);
    const { color: ink, backgroundColor: paper } = getComputedStyle(el);
    try {
      for (const { name, json } of frame.figures) {
        if (!removed) await figures.get(name).draw(json, { ink, paper });
      }
    } finally {
      // After the paint, so that frames come no faster than the screen can show them.
      requestAnimationFrame(() => {
        if (removed || el.dataset.frame === String(frame.number)) return;
        el.dataset.frame = frame.number;
        send(model, { drawn: frame.number });
      });
    }
  }

  function redraw() {
    if (waiting) return;
    waiting = true;
    queue = queue.then(draw).catch((error) => {
      messages.append(element("un-error", `The plot could not be drawn: ${error.message}`));
      console.error(error);
    });
  }

  const listeners = new AbortController();
  receivePlotly(model);
  keepInTouch(model, el, listeners.signal);
  const resizes = new ResizeObserver(redraw);
  resizes.observe(el);
  const themes = new MutationObserver(redraw);
  themes.observe(document.body, { attributes: true });
  // A theme's style sheet arrives after its name, and then starts this transition (see view.css).
  el.addEventListener("transitionend", (event) => event.target === el && redraw());
  model.on("change:frame", redraw);
  redraw();

  return () => {
    removed = true;
    listeners.abort();
    resizes.disconnect();
    themes.disconnect();
    model.off("change:frame", redraw);
    queue.then(() => figures.forEach((figure) => figure.remove()));
  };
}
