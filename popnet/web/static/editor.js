// Every event changes the state, and the rest follows from there.
import { answers, ask, chosenHeadline, chosenPicture, chosenVideo, facts, forgetProblems } from "./answers.js";
import { $, draw } from "./draw.js";
import { ensure, hooks, post } from "./server.js";
import { add, blank, cut, headlines, keepOneCut, remove, save, state } from "./state.js";

let told = [];

function refresh() {
  save();
  ask(refresh);
  draw(told);
}

function change(edit) {
  edit();
  forgetProblems();
  refresh();
}

hooks.progress = (share) => {
  $("progress").hidden = share === null;
  if (share < 1) $("progress").value = share;
  else $("progress").removeAttribute("value");
};
hooks.uploaded = () => {
  told.push(...keepOneCut());
  refresh();
};
hooks.lost = (file, why) => {
  remove(file.key);
  told.push(`${file.name}: ${why}`);
  refresh();
};

function take(files) {
  change(() => (told = add(files, facts)));
  for (const file of state.files) ensure(file)?.catch(() => {}); // the questions that need it tell why
}

async function download(what) {
  const video = { ...chosenVideo(), thumbnail: chosenPicture()?.file };
  try {
    const href = URL.createObjectURL(await post(`page/${what}`, video));
    const name = (chosenHeadline() ?? "video").replace(/[^\p{L}\p{N}]+/gu, " ").trim().slice(0, 60) || "video";
    Object.assign(document.createElement("a"), { href, download: `${name}.${what === "package" ? "zip" : "html"}` }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
    delete answers.saving;
  } catch (problem) {
    answers.saving = { problem };
  }
  refresh();
}

const COMMANDS = {
  retry: () => delete answers.saving,
  phone: () => (state.isPhone = !state.isPhone),
  openings: () => (state.openingsOf = cut().key),
  suggest() {
    delete answers.suggestions;
    state.suggestFor = headlines()[0];
  },
  clear() {
    Object.assign(state, blank(), { fields: { channel: state.fields.channel ?? "" } });
    told = [];
  },
};

function addHeadline(text) {
  const free = [...Array(10).keys()].find((index) => !state.headlines[index]?.trim());
  if (!headlines().includes(text)) state.headlines[free ?? 9] = text;
}

document.onclick = ({ target }) => {
  const asked = target.closest("button")?.dataset;
  if (!asked) return;
  if (asked.save) return download(asked.save);
  change(() => {
    COMMANDS[asked.do]?.();
    if (asked.remove) remove(asked.remove);
    if (asked.add) addHeadline(asked.add);
    if (asked.use) state.picture = asked.use;
    if (asked.with) state.headline = asked.with;
    if (asked.aspect !== undefined) state.aspect = asked.aspect;
  });
};

$("form").onsubmit = (event) => event.preventDefault();
$("form").oninput = ({ target }) => {
  if (target.type === "file") {
    take([...target.files]);
    target.value = ""; // so that the same file can be chosen again
  } else if (target.name === "headline") {
    change(() => (state.headlines = [...document.getElementsByName("headline")].map((input) => input.value)));
  } else {
    change(() => (state.fields[target.name] = target.value));
  }
};

$("explain").onchange = ({ target }) => change(() => (state.moment = target.id));
$("explain").onpointermove = ({ clientX, clientY }) => {
  const moment = document.elementFromPoint(clientX, clientY)?.closest(".timeline label")?.htmlFor;
  if (moment && moment !== state.moment) change(() => (state.moment = moment));
};

// A file dropped beside the field would otherwise replace the page.
document.ondragover = (event) => {
  if (event.dataTransfer.types.includes("Files")) event.preventDefault();
};
document.ondrop = (event) => {
  if (!event.dataTransfer.files.length) return;
  event.preventDefault();
  take([...event.dataTransfer.files]);
};

window.onhashchange = window.onpageshow = refresh;
refresh();
