// Files: choosing, sending, showing and saving them. The browser never opens one: the server draws or reads it.

import { isObject } from "./api.js";
import { alertBox, attempt, box, button, element, fill, icon, iconButton, muted, openDialog } from "./dom.js";
import { Markdown } from "./markdown.js";
import { sizeText } from "./wording.js";

const READ_AS_MARKDOWN = /\.(md|markdown|x?html?|docx?|pptx?|xlsx?|od[tps]|rtf|epub)$/i;

/** One that the server keeps, or one that was just chosen. */
export function isFile(value) {
  return (
    value instanceof File || (isObject(value) && Object.keys(value).sort().join() === "media_type,name,sha256,size")
  );
}

/** The files that someone has chosen, dropped or pasted, each with a button that removes it. */
export class ChosenFiles {
  constructor(takesMany, onchange = () => {}) {
    Object.assign(this, { takesMany, onchange, files: [] });
    this.list = box("chips");
    this.input = element("input", { type: "file", multiple: takesMany, hidden: true });
    this.input.onchange = () => {
      this.add(this.input.files);
      this.input.value = "";
    };
  }

  add(files) {
    this.set(this.takesMany ? [...this.files, ...files] : [...files, ...this.files].slice(0, 1));
  }

  set(files) {
    this.files = files;
    const remove = (file) => this.set(this.files.filter((other) => other !== file));
    fill(
      this.list,
      files.map((file) =>
        box(
          "chip",
          nameOf(file),
          iconButton("close", `Remove ${file.name}`, () => remove(file)),
        ),
      ),
    );
    this.onchange();
  }

  takeDropsOn(target) {
    target.ondragover = (event) => {
      if (!event.dataTransfer.types.includes("Files")) return;
      event.preventDefault();
      target.classList.add("dropping");
    };
    target.ondragleave = () => target.classList.remove("dropping");
    target.ondrop = target.onpaste = (event) => {
      target.classList.remove("dropping");
      const { files, types } = event.dataTransfer ?? event.clipboardData;
      // What is copied from an office program comes as a picture too, but is meant as text.
      if (!files.length || (event.clipboardData && types.includes("text/rtf"))) return;
      event.preventDefault();
      this.add(files);
    };
  }
}

/** The value with each chosen file in it as the server takes one. */
export async function withUploads(value, mostBytes) {
  let bytes = 0;
  async function sendable(part) {
    if (part instanceof File && (bytes += part.size) > mostBytes) {
      throw new Error(`The files are too large. The most is ${sizeText(mostBytes)} in all.`);
    }
    if (part instanceof File) return uploadOf(part);
    if (Array.isArray(part)) return Promise.all(part.map(sendable));
    if (!isObject(part)) return part;
    return Object.fromEntries(
      await Promise.all(Object.entries(part).map(async ([name, one]) => [name, await sendable(one)])),
    );
  }
  return sendable(value);
}

function uploadOf(file) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onerror = () => reject(new Error(`${file.name} cannot be read. Choose it again.`));
    reader.onload = () => resolve({ name: file.name, media_type: file.type, data: reader.result.split(",")[1] ?? "" });
    reader.readAsDataURL(file);
  });
}

function nameOf(file) {
  return [icon("file"), element("span", { className: "name" }, file.name), element("small", {}, sizeText(file.size))];
}

/** The files and the cited sources of one run. `path` is the run's, from `api`. */
export class RunFiles {
  constructor(api, path) {
    Object.assign(this, { api, path });
  }

  chip(file) {
    if (!file.sha256) return box("chip", nameOf(file)); // It is still on its way to the server.
    const problem = alertBox();
    const open = button(nameOf(file), () => openDialog(file.name, this.viewer(file)), "bare");
    const save = iconButton("download", `Download ${file.name}`, () => attempt(save, problem, () => this.save(file)));
    return box("chip", open, save, problem);
  }

  chips(files) {
    return box("chips", files.map(this.chip, this));
  }

  async save(file) {
    const response = await this.api.request("GET", `${this.path}/files/${file.sha256}`);
    // With its own type, the address of an HTML file would open as a page of this site.
    const href = URL.createObjectURL(new Blob([await response.blob()], { type: "application/octet-stream" }));
    element("a", { href, download: file.name }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  }

  viewer(file) {
    return viewer((page) => this.api.json("GET", `${this.path}/files/${file.sha256}/preview?page=${page}`));
  }

  openSource(target) {
    const [name, place] = target.split("#");
    const load = () => this.api.json("POST", `${this.path}/source`, { target });
    const showText = READ_AS_MARKDOWN.test(name) ? (text) => new Markdown(this, text).element : plainText;
    openDialog([readable(name), place?.replace("=", " ")].filter(Boolean).join(", "), viewer(load, showText));
  }
}

function plainText(text) {
  return element("pre", { dir: "auto" }, text);
}

function readable(path) {
  try {
    return decodeURIComponent(path);
  } catch {
    return path;
  }
}

/** A document, a page at a time. `load(page)` gives its `picture` or its `text`, and the number of `pages`. */
function viewer(load, showText = plainText) {
  const [sheet, problem, place] = [box("sheet", muted("Opening…")), alertBox(), element("span")];
  const [back, forward] = [
    iconButton("back", "Previous page", () => turn(-1)),
    iconButton("forward", "Next page", () => turn(1)),
  ];
  const pager = element("div", { className: "pager", hidden: true }, back, place, forward);
  const made = box("viewer", pager, problem, sheet);
  let [page, pages] = [0, 1];

  async function turn(by) {
    if (page + by < 1 || page + by > pages) return;
    await attempt(made, problem, async () => {
      const preview = await load(page + by).catch((error) => {
        if (!page) fill(sheet, error.status === 0 && button("Try again", () => turn(1)));
        throw error;
      });
      [page, pages] = [page + by, preview.pages];
      const picture = preview.picture && element("img", { src: preview.picture, alt: preview.text || `Page ${page}` });
      fill(sheet, picture || showText(preview.text));
      [pager.hidden, back.ariaDisabled, forward.ariaDisabled] = [pages === 1, page === 1, page === pages];
      place.textContent = `Page ${page} of ${pages}`;
    });
  }

  sheet.tabIndex = 0;
  turn(1);
  return made;
}
