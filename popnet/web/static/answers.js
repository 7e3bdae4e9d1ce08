// What the server is asked about the state, and its latest answers.
import { get, post, signature } from "./server.js";
import { cut, headlines, pictures, state } from "./state.js";

export const facts = JSON.parse(document.getElementById("form").dataset.facts);
export const answers = {}; // name: {asked, isBusy, value, problem}

const html = (address) => async (body) => (await post(address, body)).text();
const json = (address) => async (body) => JSON.parse(await html(address)(body));

// The picks' files are fetched at once, so that using or saving one never needs the server to have kept it.
async function look(body) {
  const sources = body.pictures ?? [body.video];
  const picks = await json("page/thumbnails")(body);
  return Promise.all(
    picks.map(async (pick) => {
      const source = sources.find((file) => file.id === pick.source) ?? sources[0];
      const [blob, heatmap] = await Promise.all([get(`.${pick.file}`), pick.heatmap && pick.change && get(`.${pick.heatmap}`)]);
      const name = pick.time === null ? source.name : `${source.name} at ${pick.time.toFixed(1)} s`;
      const key = `${source.key} ${pick.time}`;
      const isAsGiven = pick.time === null && !body.aspect;
      const file = isAsGiven ? source : { key: `${key} ${body.aspect}`, name, kind: "picture", id: null, blob };
      return { ...pick, key, name, file, from: source.key, url: URL.createObjectURL(blob), heatmap: heatmap && URL.createObjectURL(heatmap) };
    }),
  );
}

const value = (name) => answers[name]?.value;

// Dropped pictures, and picks from the cut, in the order of their scores once those are known.
export function candidates() {
  const all = [...(value("pictures") ?? []), ...(value("frames") ?? [])];
  const known = value("packages")?.pictures ?? {};
  return all
    .filter((each) => state.files.some((file) => file.key === each.from))
    .map((each) => ({ ...each, ...known[each.key] }))
    .toSorted((first, second) => (first.time === null && second.time === null ? (first.rank ?? 0) - (second.rank ?? 0) : 0));
}

// A pick from the cut counts only once it is chosen.
export const chosenPicture = () =>
  candidates().find((each) => each.key === state.picture) ?? candidates().find((each) => each.time === null);

export function chosenHeadline() {
  const given = headlines();
  return [state.headline, value("headlines")?.best, given[0]].find((text) => given.includes(text));
}

function context() {
  const filled = Object.entries(state.fields).filter(([name, text]) => text.trim() && facts.fields.includes(name));
  return { ...Object.fromEntries(filled), video: facts.readsVideo ? cut() : undefined };
}

const withPicture = () => ({ ...context(), thumbnail: facts.readsThumbnail ? chosenPicture()?.file : undefined });
export const chosenVideo = () => ({ ...withPicture(), headline: chosenHeadline() });
export const hasContent = () => Boolean(chosenHeadline() || withPicture().thumbnail || (facts.readsFrames && cut()));

const looking = () => ({ channel: state.fields.channel || undefined, aspect: state.aspect || undefined });

async function packages(body) {
  const { keys, ...request } = body;
  const { html, pictures } = await json("page/packages")(request);
  return { html, keys, pictures: Object.fromEntries(pictures.map((each, index) => [keys[index], each])) };
}

// Each has a pause for further typing, its request (nothing where there is nothing to ask), and how to send it.
const QUESTIONS = {
  headlines: [60, () => headlines().length && { ...withPicture(), headlines: headlines() }, json("page/headlines")],
  frames: [500, () => cut() && { ...looking(), video: cut() }, look],
  pictures: [300, () => pictures().length && { ...looking(), pictures: pictures() }, look],
  packages: [
    250,
    () => {
      const all = candidates().toSorted((first, second) => first.key.localeCompare(second.key));
      const texts = [...new Set([chosenHeadline(), ...headlines()])].filter(Boolean);
      return all.length && { ...context(), headlines: texts, thumbnails: all.map((each) => each.file), keys: all.map((each) => each.key) };
    },
    packages,
  ],
  explain: [400, () => hasContent() && chosenVideo(), html("page/explain")],
  suggestions: [
    0,
    () => headlines().includes(state.suggestFor) && (answers.suggestions?.body ?? { ...withPicture(), headlines: [state.suggestFor], suggest: 4 }),
    json("page/headlines"),
  ],
  openings: [800, () => cut() && cut().key === state.openingsOf && chosenVideo(), html("page/openings")],
  insights: [0, () => location.hash === "#insights" && { channel: looking().channel }, html("page/insights")],
  review: [0, () => location.hash === "#review" && {}, html("page/review")],
};

// Picks hold their files in the browser's memory until they are let go.
function release(picks) {
  if (Array.isArray(picks)) for (const { url, heatmap } of picks) [url, heatmap].forEach((each) => URL.revokeObjectURL(each));
}

export function forgetProblems() {
  for (const answer of Object.values(answers)) if (answer.problem) answer.asked = undefined;
}

// Asks whatever has changed. An answer that comes after a newer question is dropped.
export function ask(onAnswer) {
  for (const [name, [delay, request, send]] of Object.entries(QUESTIONS)) {
    const body = request() || null;
    const asked = signature(body);
    if (answers[name]?.asked === asked) continue;
    const earlier = value(name);
    const answer = (answers[name] = { asked, body, isBusy: Boolean(body), value: body ? earlier : undefined });
    if (!body) {
      release(earlier);
      continue;
    }
    setTimeout(async () => {
      if (answers[name] !== answer) return;
      try {
        answer.value = await send(body);
      } catch (problem) {
        Object.assign(answer, { value: undefined, problem });
      }
      answer.isBusy = false;
      release(answers[name] === answer ? earlier : answer.value);
      if (answers[name] === answer) onAnswer();
    }, delay);
  }
}
