// Shows any JSON value: objects as lists of names, lists of objects as tables, files as chips.

import { isObject } from "./api.js";
import { box, element, muted } from "./dom.js";
import { isFile } from "./files.js";
import { Markdown } from "./markdown.js";
import { labelOf, textOf } from "./wording.js";

const MOST_ITEMS = 1000;

/** `files` is a `RunFiles`. With `asMarkdown`, the value's own texts are formatted; those in tables never are. */
export function showValue(value, files, asMarkdown = false) {
  if (isFile(value)) return files.chip(value);
  if (Array.isArray(value)) return showList(value, files, asMarkdown);
  if (isObject(value)) {
    const entry = ([name, part]) => [
      element("dt", {}, labelOf(name)),
      element("dd", {}, showValue(part, files, asMarkdown)),
    ];
    return element("dl", {}, Object.entries(value).map(entry));
  }
  if (typeof value === "string" && value && asMarkdown) return new Markdown(files, value).element;
  const text = textOf(value);
  return element("span", { className: text ? "plain" : "muted", dir: "auto" }, text || "—");
}

function showList(list, files, asMarkdown) {
  if (!list.length) return element("span", { className: "muted" }, "None");
  if (list.every(isFile)) return files.chips(list);
  const items = list.slice(0, MOST_ITEMS);
  const more = list.length > MOST_ITEMS && muted(`And ${list.length - MOST_ITEMS} more.`);
  if (!items.every((item) => isObject(item) && !isFile(item))) {
    const bullets = items.map((item) => element("li", {}, showValue(item, files, asMarkdown)));
    return box("", element("ul", {}, bullets), more);
  }
  const names = [...new Set(items.flatMap(Object.keys))];
  const rows = items.map((item) =>
    names.map((name) => showValue(Object.hasOwn(item, name) ? item[name] : null, files)),
  );
  return box("", table(names.map(labelOf), rows), more);
}

/** `rows` are lists of what their cells hold. */
export function table(headings, rows) {
  const head = headings.map((text) => element("th", { scope: "col" }, text));
  const cellOf = (content) => element("td", {}, content);
  const body = rows.map((cells) => element("tr", {}, cells.map(cellOf)));
  return box("wide", element("table", {}, element("thead", {}, element("tr", {}, head)), element("tbody", {}, body)));
}
