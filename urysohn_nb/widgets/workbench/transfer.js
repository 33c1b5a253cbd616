// The browser half of Upload in sources.py and of Downloads in exports.py.

const PIECE_BYTES = 4_000_000;
const KEEP_MS = 60_000; // the browser reads a download after the click has returned

const make = (tag, properties) => Object.assign(document.createElement(tag), properties);
const megabytes = (bytes) => `${Math.ceil(bytes / 1e6)} MB`;

/** Send a message, and wait for its reply. Every view hears that, so it goes by an id. */
function ask(model, content, buffers) {
  const id = Math.random().toString(36);
  return new Promise((resolve, reject) => {
    model.on("msg:custom", function receive(reply, attached) {
      if (reply.id !== id) return;
      model.off("msg:custom", receive);
      reply.error ? reject(new Error(reply.error)) : resolve(attached);
    });
    model.send({ ...content, id }, undefined, buffers);
  });
}

/** Send a file piece by piece, each after the last one's reply. */
async function upload(model, file, button) {
  if (file.size > model.get("limit")) {
    throw new Error(`${file.name} has ${megabytes(file.size)}: give its path instead.`);
  }
  for (let start = 0; start === 0 || start < file.size; start += PIECE_BYTES) {
    button.textContent = `Uploading: ${Math.round((100 * start) / (file.size || 1))}%`;
    const bytes = await file.slice(start, start + PIECE_BYTES).arrayBuffer();
    await ask(model, { name: file.name, start, last: start + PIECE_BYTES >= file.size }, [bytes]);
  }
}

async function download(model, name) {
  const href = URL.createObjectURL(new Blob(await ask(model, { name })));
  make("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), KEEP_MS);
}

function render({ model, el }) {
  const problem = make("div", { className: "un-error", role: "alert" });
  const addButton = (textContent, title) =>
    el.appendChild(make("button", { className: "jupyter-button", textContent, title }));
  const finish = (transfer) => {
    problem.textContent = "";
    return transfer.catch((error) => (problem.textContent = error.message));
  };
  for (const [name, label] of Object.entries(model.get("labels") ?? {})) {
    const button = addButton(`↓ ${label}`, `Download ${name}`);
    button.onclick = async () => {
      button.disabled = true;
      await finish(download(model, name));
      button.disabled = false;
    };
  }
  if (model.has("limit")) {
    const label = `Upload (up to ${megabytes(model.get("limit"))})`;
    const button = addButton(label, "A log or a saved model. It is kept in the folder 'uploads'");
    const picker = el.appendChild(make("input", { type: "file", hidden: true }));
    button.onclick = () => picker.click();
    picker.onchange = async () => {
      if (picker.files[0]) await finish(upload(model, picker.files[0], button));
      button.textContent = label;
      picker.value = ""; // so that the same file can be chosen again
    };
  }
  el.classList.add("un-transfer");
  el.append(problem);
}
