// All that the editor has given or chosen. Everything on the page follows from this and the server's answers to it.
const STORED = "popnet";

export const blank = () => ({
  headlines: [],
  fields: {}, // name: text
  files: [], // {key, name, kind, id, blob}: at most one "video", and "picture"s
  aspect: "",
  headline: null, // the chosen ones; null leaves the choice to the score
  picture: null,
  moment: null, // of the timeline
  isPhone: false,
  suggestFor: null, // the draft whose suggestions are wanted
  openingsOf: null, // the key of the cut whose other openings are wanted
});

export const state = { ...blank(), ...JSON.parse(sessionStorage.getItem(STORED)) };

// A reload loses the files' contents. Their ids serve for as long as the server keeps them.
export function save() {
  sessionStorage.setItem(STORED, JSON.stringify(state, (name, value) => (name === "blob" ? undefined : value)));
}

export const cut = () => state.files.find((file) => file.kind === "video");
export const pictures = () => state.files.filter((file) => file.kind === "picture");
export const headlines = () => [...new Set(state.headlines.map((text) => text.trim()).filter(Boolean))];

export function remove(key) {
  state.files = state.files.filter((file) => file.key !== key);
}

const kindOf = ({ type, name }) =>
  (type.startsWith("image/") && type !== "image/gif") || /\.(hei[cf]|avif|tiff?)$/i.test(name) ? "picture" : "video";

// Returns what the editor should know of files that were not kept.
export function add(blobs, { mostBytes, mostPictures }) {
  const said = [];
  let surplus = 0;
  for (const blob of blobs) {
    const file = { key: [blob.name, blob.size, blob.lastModified].join(), name: blob.name, kind: kindOf(blob), id: null, blob };
    remove(file.key);
    if (blob.size > mostBytes) said.push(`${file.name} is over the limit of ${mostBytes / 1e6} MB.`);
    else if (file.kind === "picture" && pictures().length >= mostPictures) surplus++;
    else state.files.push(file);
  }
  if (surplus) said.push(`${surplus} of these were left out: ${mostPictures} pictures are the most at once.`);
  return said;
}

// The newest cut that the server has accepted replaces any other, so a bad file costs nothing.
export function keepOneCut() {
  const cuts = state.files.filter((file) => file.kind === "video");
  const others = cuts.slice(0, Math.max(0, cuts.findLastIndex((file) => file.id)));
  for (const file of others) remove(file.key);
  return others.map((file) => `The page takes one cut at a time, so ${cuts[others.length].name} replaced ${file.name}.`);
}
