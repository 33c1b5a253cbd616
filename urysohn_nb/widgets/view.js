// The browser half of view.py: draws each frame with Plotly.react and acknowledges it.

const PATIENCE_MS = 8000; // before another view asks for plotly.js in place of a silent one
const WHEEL_REST_MS = 250;
const SCENE_ASPECT = 1.38;
const CONFIG = {
  displaylogo: false,
  modeBarButtons: [["toImage", "resetViews"]],
};

// anywidget loads this module anew for each widget, so what views share hangs on the page.
const page = (globalThis.urysohnPage ??= {});
page.plotly ??= new Promise((resolve) => (page.resolve = resolve));

/** Get plotly.js from the kernel, once a page. Views take turns to ask, each at most once. */
function requestPlotly(model) {
  const me = Symbol();
  const receive = async (content, buffers) => {
    if (content.library !== "plotly" || page.received) return;
    page.received = true;
    const head = "const module = { exports: {} }, define = undefined;\n";
    const tail = "\nexport default module.exports;";
    const url = URL.createObjectURL(new Blob([head, buffers[0], tail], { type: "text/javascript" }));
    page.resolve((await import(url)).default);
    URL.revokeObjectURL(url);
  };
  const ask = () => {
    if (!page.received && page.asker && Date.now() - page.askedAt < PATIENCE_MS) return;
    clearInterval(timer);
    if (page.received) return;
    Object.assign(page, { asker: me, askedAt: Date.now() });
    model.send({ need: "plotly" });
  };
  const timer = setInterval(ask, 200);
  model.on("msg:custom", receive);
  ask();
  return () => {
    clearInterval(timer);
    model.off("msg:custom", receive);
    if (page.asker === me) page.asker = null;
  };
}

function element(className, text = "") {
  return Object.assign(document.createElement("div"), { className, textContent: text });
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
    if (layout.scene) {
      // A scene grows with its height alone, so a narrow one would lose its sides.
      const spare = height - (layout.margin?.t ?? 0) - width / SCENE_ASPECT;
      layout.margin = { ...layout.margin, b: Math.max(layout.margin?.b ?? 0, spare) };
    }
    // uirevision alone forgets the last turn of the wheel.
    for (const [key, scene] of this.scenes()) {
      if (layout[key]) layout[key].camera = scene._scene.getCamera();
    }
    const before = this.contexts();
    await this.Plotly.react(this.plot, data, layout, CONFIG);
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

/** A page may hold only a few WebGL contexts, and the garbage collector frees them late. */
function releaseContext(gl) {
  gl?.getExtension("WEBGL_lose_context")?.loseContext();
}

function render({ model, el }) {
  const scores = element("un-scores");
  const messages = element("un-messages");
  const loading = element("un-loading", "The plots appear when the running cells have finished.");
  const board = element("un-figures");
  messages.setAttribute("role", "status");
  el.classList.add("un-view");
  el.append(scores, messages, loading, board);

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
    if (removed) return;
    const frame = model.get("frame");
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
        model.send({ drawn: frame.number });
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

  const stopRequest = requestPlotly(model);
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
    stopRequest();
    resizes.disconnect();
    themes.disconnect();
    model.off("change:frame", redraw);
    queue.then(() => figures.forEach((figure) => figure.remove()));
  };
}

export default { render };
