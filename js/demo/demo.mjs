import { Model, clearStorage } from "./lowbit.mjs";

const element = (id) => document.getElementById(id);
const show = (text) => (element("status").textContent = text);
const megabytes = (bytes) => Math.round(bytes / 1e6);

let model;
let messages = [];

function addParagraph(role, text) {
  return element("log").appendChild(Object.assign(document.createElement("p"), { className: role, textContent: text }));
}

async function load() {
  model?.close();
  messages = [];
  element("log").replaceChildren();
  element("chat").hidden = true;
  show("Loading…");
  const url = element("url").value;
  const onProgress = (done, total) => show(`Downloading: ${megabytes(done)} of ${total ? megabytes(total) : "?"} MB`);
  model = await Model.load(url, { onProgress, context: 2048 });
  localStorage.setItem("lowbit-model", url);
  const { family, weightBytes, isa, threads } = model.info;
  show(`Ready: ${family}, ${megabytes(weightBytes)} MB, ${isa} kernels, ${threads} ${threads > 1 ? "threads" : "thread"}`);
  element("chat").hidden = false;
}

async function send() {
  const question = { role: "user", content: element("message").value };
  element("message").value = "";
  addParagraph("user", question.content);
  const answer = addParagraph("assistant", "");
  const stream = model.chat([...messages, question]);
  element("stop").onclick = stream.cancel;
  for await (const piece of stream) answer.append(piece);
  const reply = await stream.reply;
  messages.push(question, reply.message);
  show(`${(reply.tokens.length / reply.decodeSeconds).toFixed(1)} tokens/s`);
}

/** One form's work at a time. */
function onSubmit(form, work) {
  element(form).onsubmit = async (event) => {
    event.preventDefault();
    const setBusy = (isBusy) => {
      for (const button of document.querySelectorAll("button:not(#stop)")) button.disabled = isBusy;
      element("stop").hidden = !isBusy;
    };
    setBusy(true);
    await work().catch((error) => show(error.message));
    setBusy(false);
  };
}

onSubmit("loader", load);
onSubmit("chat", send);
element("forget").onclick = () => clearStorage().then(() => show("The stored models are removed."));
element("url").value = localStorage.getItem("lowbit-model") ?? "";
