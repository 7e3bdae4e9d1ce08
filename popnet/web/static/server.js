// Requests. They name files of the state, which are uploaded when needed, and again if the server has lost them.
const SILENT = { error: "The server is not answering. Your work is kept here.", field: "server" };
const HEARTBEAT = 3000;
const pause = (milliseconds) => new Promise((done) => setTimeout(done, milliseconds));

export const hooks = { progress() {}, uploaded() {}, lost() {} };

// Slow work is fine for as long as the server still answers at all.
function watch(request) {
  const check = () => fetch("health", { signal: AbortSignal.timeout(HEARTBEAT) }).catch(() => request.abort());
  const timer = setInterval(check, HEARTBEAT);
  request.addEventListener("loadend", () => clearInterval(timer));
}

// XMLHttpRequest, since fetch cannot report an upload's progress.
async function send(address, body) {
  for (let tries = 0; ; tries++) {
    const request = new XMLHttpRequest();
    const isFile = body instanceof Blob;
    request.open(body ? "POST" : "GET", address);
    request.responseType = "blob";
    if (body) request.setRequestHeader("Content-Type", isFile ? "application/octet-stream" : "application/json");
    if (isFile) request.upload.onprogress = ({ loaded, total }) => hooks.progress(loaded / total);
    await new Promise((done) => {
      request.onloadend = done;
      watch(request);
      request.send(isFile ? body : JSON.stringify(body));
    });
    if (request.status === 200) return request.response;
    if (request.status === 401) throw { error: "The token has changed. Reload the page to give it.", field: "server" };
    if (request.status === 503 && tries < 10) await pause(1000);
    else if (request.response?.type.includes("json")) throw { ...JSON.parse(await request.response.text()), status: request.status };
    else throw SILENT;
  }
}

export const get = (address) => send(address);

let lastUpload = Promise.resolve();
const uploading = new Map(); // file: its upload

async function upload(file) {
  try {
    if (!file.blob) throw { error: "The server no longer has it. Drop it again.", status: 404 };
    hooks.progress(0);
    file.id = JSON.parse(await (await send(`api/uploads/${file.kind}`, file.blob)).text()).id;
    hooks.uploaded(file);
  } catch (problem) {
    if (problem.field === "server" || problem.status >= 500) throw problem;
    hooks.lost(file, problem.error);
    throw { isTold: true };
  } finally {
    uploading.delete(file);
    hooks.progress(null);
  }
}

// One at a time, so that the progress bar means something.
export function ensure(file) {
  if (!file.id && !uploading.has(file)) uploading.set(file, (lastUpload = lastUpload.catch(() => {}).then(() => upload(file))));
  return uploading.get(file);
}

const isFile = (value) => value?.kind !== undefined;

export async function post(address, body) {
  const files = Object.values(body).flat().filter(isFile);
  for (let isSecond = false; ; isSecond = true) {
    await Promise.all(files.map(ensure));
    const sent = files.map((file) => file.id);
    try {
      return await send(address, JSON.parse(JSON.stringify(body, (_, value) => (isFile(value) ? value.id : value))));
    } catch (problem) {
      if (problem.status !== 404 || isSecond) throw problem;
      await Promise.all(files.map((file, index) => forgetIfGone(file, sent[index])));
    }
  }
}

async function forgetIfGone(file, id) {
  await get(`api/uploads/${file.kind}/${id}`).catch(() => file.id === id && (file.id = null));
}

// The same for every request with the same meaning, whatever ids its files have.
export const signature = (body) => JSON.stringify(body, (_, value) => (isFile(value) ? value.key : value));
