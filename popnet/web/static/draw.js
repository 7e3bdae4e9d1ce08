// The page, from the state and the answers. The server has escaped its fragments; all other text is set as text.
import { answers, candidates, chosenHeadline, chosenPicture, facts, hasContent } from "./answers.js";
import { cut, headlines, state } from "./state.js";

export const $ = (id) => document.getElementById(id);
const TABS = ["try", "insights", "review", "trust"];
const FIELDS = { video: "media", picture: "media", pictures: "media", thumbnail: "media", thumbnails: "media", headlines: "headline" };
const RIGHT_TO_LEFT = /[\p{Script=Arabic}\p{Script=Hebrew}\p{Script=Thaana}\p{Script=Syriac}]/u;

// By most of its words. A browser goes by the first, which may be a name in another script.
function direction(text) {
  const words = text.split(/\s+/).filter((word) => /\p{L}/u.test(word));
  return words.length && 2 * words.filter((word) => RIGHT_TO_LEFT.test(word)).length >= words.length ? "rtl" : "ltr";
}

// Only what has changed is replaced, which keeps the focus, and what a screen reader has said, in place.
const drawn = new WeakMap();
function update(element, content, fill) {
  if (drawn.get(element) === JSON.stringify(content)) return;
  drawn.set(element, JSON.stringify(content));
  const focused = element.contains(document.activeElement) && document.activeElement.id;
  fill(element, content);
  if (focused) ($(focused) ?? $("media")).focus({ preventScroll: true });
}
const setText = (element, text) => update(element, text ?? "", (target, content) => (target.textContent = content));
const setHtml = (element, html) => update(element, html ?? "", (target, content) => (target.innerHTML = content));
const setList = (element, items, make) => update(element, items, (target) => target.replaceChildren(...items.map(make)));
const copyOf = (template) => $(template).content.firstElementChild.cloneNode(true);

function drawForm() {
  const inputs = [...document.getElementsByName("headline")];
  const last = state.headlines.findLastIndex((text) => text.trim());
  for (const [index, input] of inputs.entries()) input.hidden = index > Math.max(4, last + 1) && input !== document.activeElement;
  for (const input of $("form").querySelectorAll("[name]")) {
    const text = (inputs.includes(input) ? state.headlines[inputs.indexOf(input)] : state.fields[input.name]) ?? "";
    if (input.value !== text) input.value = text;
    input.dir = direction(text);
  }
  if ($("suggest")) $("suggest").disabled = !headlines().length;
  setList($("files"), state.files.map(({ key, name, kind }) => ({ key, name, kind })), ({ key, name, kind }) => {
    const row = copyOf("file");
    const [title, button, use] = row.children;
    title.textContent = name;
    Object.assign(button, { id: `remove ${key}`, ariaLabel: `Remove ${name}` }).dataset.remove = key;
    use.textContent = kind === "video" ? facts.useOfCut : "";
    return row;
  });
}

function pickCard({ key, name, url, heatmap, heatmap_faithful, change, flaws, isChosen }) {
  const card = copyOf("pick");
  const [button, download, map] = card.querySelector(".actions").children;
  card.classList.toggle("chosen", isChosen);
  Object.assign(card.querySelector("img"), { src: url, alt: `Thumbnail: ${name}` });
  card.querySelector("b").textContent = change ?? "";
  card.querySelector("bdi").textContent = name;
  const marks = [...(isChosen ? ["in use"] : []), ...flaws];
  card.querySelector("bdi").after(...marks.flatMap((text) => [" ", Object.assign(document.createElement("span"), { className: "badge", textContent: text })]));
  Object.assign(button, { id: `use ${key}`, ariaPressed: isChosen, ariaLabel: `Use it: ${name}` }).dataset.use = key;
  Object.assign(download, { id: `download ${key}`, href: url, download: `${name.replace(/\.\w+( at |$)/, "$1")}.jpg` });
  if (!heatmap) map.remove();
  else Object.assign(map, { id: `heatmap ${key}`, href: heatmap }).append(heatmap_faithful === false ? " (no better than chance)" : "");
  return card;
}

function drawThumbnails() {
  const [all, chosen] = [candidates(), chosenPicture()];
  const isLooking = Boolean(answers.frames.isBusy || answers.pictures.isBusy);
  $("thumbnails").hidden = !all.length && !isLooking;
  $("picks").ariaBusy = isLooking || answers.packages.isBusy;
  setText($("cautions"), isLooking ? "Looking…" : [...new Set(all.flatMap((each) => each.cautions))].join(" "));
  for (const button of document.querySelectorAll("[data-aspect]")) button.ariaPressed = button.dataset.aspect === state.aspect;
  setList($("picks"), all.map(({ file, ...each }) => ({ ...each, isChosen: each.key === chosen?.key })), pickCard);
}

function drawFeed() {
  const { value, isBusy } = answers.packages;
  Object.assign($("packages"), { hidden: !value, ariaBusy: isBusy }).classList.toggle("phone", state.isPhone);
  $("phone").ariaPressed = state.isPhone;
  setHtml($("feed"), value?.html);
  const [all, picture, headline] = [candidates(), chosenPicture(), chosenHeadline() ?? ""];
  for (const card of $("feed").querySelectorAll("li")) {
    const shown = all.find((each) => each.key === value.keys[card.dataset.picture]);
    const isChosen = shown?.key === picture?.key && card.dataset.headline === headline;
    card.hidden = !shown;
    if (!shown) continue;
    card.classList.toggle("chosen", isChosen);
    Object.assign(card.querySelector("img"), { src: shown.url, alt: shown.name });
    const button = card.querySelector("button");
    Object.assign(button, { id: `choose ${shown.key} ${card.dataset.headline}`, ariaPressed: isChosen });
    Object.assign(button.dataset, { use: shown.key, with: card.dataset.headline });
    button.ariaLabel = `Choose ${card.dataset.headline} with ${shown.name}`;
  }
}

function drawForecast() {
  const [headline, picture] = [chosenHeadline(), chosenPicture()];
  const parts = [headline && `“\u2068${headline}\u2069”`, facts.readsThumbnail && (picture ? `the thumbnail ${picture.name}` : "no thumbnail")];
  $("choice").hidden = !hasContent();
  setText($("chosen"), `For ${[...parts, facts.readsFrames && cut() && `the cut ${cut().name}`].filter(Boolean).join(", with ")}.`);
  $("open-later").hidden = !facts.readsFrames || !cut();
  setHtml($("explain"), answers.explain.value);
  if (state.moment && $(state.moment)) $(state.moment).checked = true;
  if (!answers.explain.isBusy) setText($("status"), $("explain").querySelector(".big")?.textContent);
}

function drawProblems(told) {
  const messages = new Map([["media-error", new Set(told)]]);
  const problems = Object.values(answers).map((answer) => answer.problem).filter((problem) => problem && !problem.isTold);
  for (const { error, field } of problems) {
    const place = $(`${FIELDS[field] ?? field}-error`) ?? $(location.hash && location.hash !== "#try" ? "server-error" : "form-error");
    messages.set(place.id, (messages.get(place.id) ?? new Set()).add(error ?? "Something went wrong."));
    if (place.closest("details")) place.closest("details").open = true;
  }
  for (const place of document.querySelectorAll(".error")) setText(place, [...(messages.get(place.id) ?? [])].join(" "));
  $("retry").hidden = !problems.some((problem) => problem.field === "server" || problem.status >= 500);
}

// `told` holds messages about files that were not kept.
export function draw(told) {
  const open = TABS.find((tab) => location.hash === `#${tab}`) ?? "try";
  for (const tab of TABS) [$(`${tab}-panel`).hidden, $(`${tab}-tab`).ariaCurrent] = [tab !== open, tab === open];
  drawForm();
  for (const name of ["headlines", "suggestions"]) setHtml($(name), answers[name].value?.html ?? (name === "suggestions" && answers[name].isBusy ? "<p>Writing…</p>" : ""));
  setHtml($("openings"), answers.openings.value ?? (answers.openings.isBusy ? "<p>Trying other openings…</p>" : ""));
  for (const tab of ["insights", "review"]) setHtml($(`${tab}-result`), answers[tab].isBusy ? '<p role="status">Working…</p>' : answers[tab].value);
  for (const name of ["headlines", "openings", "explain"]) $(name).ariaBusy = answers[name].isBusy;
  drawThumbnails();
  drawFeed();
  drawForecast();
  drawProblems(told);
}
