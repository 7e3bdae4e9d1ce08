// Sends the form and shows the fragments that come back. The server does all scoring and escaping.
const $ = (id) => document.getElementById(id);
const form = $("form");
const media = { video: null, thumbnail: null };
// What the thumbnails are chosen from, the request that ranked them, and whether the editor has picked one.
const choice = { pictures: new Map(), request: "null", isMade: false };
const newest = {}; // section: the number of its latest request
const FIELDS = { video: "media", picture: "media", pictures: "media", thumbnail: "media", headlines: "headline" };
const pause = (milliseconds) => new Promise((done) => setTimeout(done, milliseconds));

function complain({ error, field }) {
  ($(`${FIELDS[field] ?? field}-error`) ?? $("form-error")).textContent = error ?? "Something went wrong. Try again.";
}

// XMLHttpRequest, since fetch cannot report an upload's progress.
async function post(address, body, isWanted = () => true) {
  for (let tries = 0; ; tries++) {
    const request = new XMLHttpRequest();
    const isFile = body instanceof Blob;
    request.open("POST", address);
    request.setRequestHeader("Content-Type", isFile ? "application/octet-stream" : "application/json");
    if (isFile) request.upload.onprogress = ({ loaded, total }) => showProgress(loaded / total);
    await new Promise((done) => {
      request.onloadend = done;
      request.send(isFile ? body : JSON.stringify(body));
    });
    if (request.status === 200) return request.responseText;
    if (request.status === 503 && tries < 5 && isWanted()) await pause(1000);
    else if (request.getResponseHeader("Content-Type")?.includes("json")) throw JSON.parse(request.responseText);
    else throw { error: "The server did not answer. Try again." };
  }
}

function showProgress(share) {
  $("progress").hidden = false;
  if (share < 1) $("progress").value = share;
  else $("progress").removeAttribute("value");
}

// Fills a section, or empties it if there is nothing to ask. Resolves to whether this is still its latest request.
async function fill(name, body, delay = 0) {
  const mine = (newest[name] = (newest[name] ?? 0) + 1);
  const isLatest = () => newest[name] === mine;
  let html = "";
  $(name).ariaBusy = true;
  await pause(delay);
  try {
    if (body && isLatest()) html = await post(`page/${name}`, body, isLatest);
  } catch (problem) {
    if (isLatest()) complain(problem);
  }
  if (!isLatest()) return false;
  $(name).innerHTML = html;
  $(name).ariaBusy = false;
  return true;
}

// The ranking follows each keystroke. The explanation, of the best headline, waits for a pause.
async function score() {
  const values = new FormData(form);
  const headlines = values.getAll("headline").filter((text) => text.trim());
  const context = { ...media };
  for (const [name, value] of values) if (name !== "headline") context[name] = value || null;
  for (const line of form.querySelectorAll(".error:not(#media-error)")) line.replaceChildren();
  newest.explain = (newest.explain ?? 0) + 1;
  $("explain").ariaBusy = true;
  if (!(await fill("headlines", headlines.length && { ...context, headlines }, 80))) return;
  const headline = $("headlines").querySelector("[data-headline]")?.dataset.headline;
  const isRead = (name) => media[name] && form.hasAttribute(`data-reads-${name}`);
  const hasContent = headline || isRead("video") || isRead("thumbnail");
  rankThumbnails({ ...context, thumbnail: null, headline });
  if (await fill("explain", hasContent && { ...context, headline }, 350)) {
    $("status").textContent = $("explain").querySelector(".big")?.textContent ?? "";
  }
}

// Thumbnails are ranked by the whole video's score, so they follow the rest of the form.
async function rankThumbnails(video) {
  const pictures = [...choice.pictures.keys()];
  const request = pictures.length || video.video ? { ...video, pictures } : null;
  if (JSON.stringify(request) === choice.request) return;
  choice.request = JSON.stringify(request);
  if (!(await fill("thumbnails", request, 600))) return;
  const best = $("thumbnails").querySelector("[data-source]")?.dataset.source;
  if (choice.pictures.has(best) && !choice.isMade && best !== media.thumbnail) {
    adopt("thumbnail", best, choice.pictures.get(best));
    score();
  }
}

async function upload(file) {
  const kind = file.type.startsWith("image/") && file.type !== "image/gif" ? "picture" : "video";
  const limit = Number(form.dataset.mostBytes);
  if (file.size > limit) throw { error: `${file.name} is over the limit of ${limit / 1e6} MB.`, field: kind };
  showProgress(0);
  try {
    return { kind, id: JSON.parse(await post(`api/uploads/${kind}`, file)).id };
  } catch (problem) {
    throw { error: `${file.name}: ${problem.error}`, field: kind };
  }
}

// Uploads take turns, so that the files chosen last are those that count.
let queue = Promise.resolve();
function inTurn(work) {
  queue = queue.then(async () => {
    $("media-error").replaceChildren();
    await work().catch(complain);
    $("progress").hidden = true;
  });
}

const names = {};
function adopt(field, id, name) {
  [media[field], names[field]] = [id, name];
  $("chosen").textContent = Object.values(names).filter(Boolean).join(" · ");
}

async function take(files) {
  const pictures = new Map();
  let video = null;
  for (const file of files) {
    const { kind, id } = await upload(file).catch((problem) => complain(problem) ?? {});
    if (kind === "picture") pictures.set(id, file.name);
    if (kind === "video") adopt("video", (video = id), file.name);
  }
  if (!video && !pictures.size) return;
  Object.assign(choice, { pictures, isMade: false });
  score();
}

form.onsubmit = (event) => event.preventDefault();
form.oninput = ({ target }) => {
  if (target.type !== "file") return score();
  const files = [...target.files];
  target.value = ""; // so that the same file can be chosen again
  inTurn(() => take(files));
};
$("thumbnails").onclick = ({ target }) => {
  if (!target.dataset.use) return;
  inTurn(async () => {
    const figure = target.closest("figure");
    const { source } = figure.dataset;
    const id = choice.pictures.has(source) ? source : (await upload(await (await fetch(target.dataset.use)).blob())).id;
    adopt("thumbnail", id, choice.pictures.get(source) ?? figure.querySelector("img").alt);
    choice.isMade = true;
    score();
  });
};
$("explain").onpointermove = ({ clientX, clientY }) => {
  const frame = document.elementFromPoint(clientX, clientY)?.closest(".timeline label")?.control;
  if (frame) frame.checked = true;
};
// A file dropped beside the field would otherwise replace the page.
document.ondragover = (event) => {
  if (event.dataTransfer.types.includes("Files")) event.preventDefault();
};
document.ondrop = (event) => {
  const files = [...event.dataTransfer.files];
  if (files.length) event.preventDefault();
  if (files.length && $("media")) inTurn(() => take(files));
};

(window.onhashchange = () => {
  for (const tab of ["try", "trust"]) {
    const isOpen = (location.hash === "#trust") === (tab === "trust");
    $(`${tab}-panel`).hidden = !isOpen;
    $(`${tab}-tab`).ariaCurrent = isOpen;
  }
})();
