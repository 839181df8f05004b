// Shows any JSON value: objects as lists of names, lists of objects as tables, files as chips.

import { isObject } from "./api.js";
import { box, element, labelOf } from "./dom.js";
import { isFile } from "./files.js";
import { Markdown } from "./markdown.js";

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
  if (typeof value === "string" && value && asMarkdown) return new Markdown(files.api, files.openSource, value).element;
  const text = textOf(value);
  return element("span", { className: text ? "plain" : "muted", dir: "auto" }, text || "—");
}

/** A text as it is, a truth as a word, nothing as "", and anything else as JSON. */
export function textOf(value) {
  if (typeof value === "boolean") return value ? "Yes" : "No";
  return typeof value === "string"
    ? value
    : value === undefined || value === null
      ? ""
      : JSON.stringify(value, null, 2);
}

function showList(list, files, asMarkdown) {
  if (!list.length) return element("span", { className: "muted" }, "None");
  if (list.every(isFile))
    return box(
      "chips",
      list.map((file) => files.chip(file)),
    );
  const items = list.slice(0, MOST_ITEMS);
  const more =
    list.length > MOST_ITEMS && element("p", { className: "muted" }, `And ${list.length - MOST_ITEMS} more.`);
  if (!items.every((item) => isObject(item) && !isFile(item))) {
    return box(
      "",
      element(
        "ul",
        {},
        items.map((item) => element("li", {}, showValue(item, files, asMarkdown))),
      ),
      more,
    );
  }
  const names = [...new Set(items.flatMap(Object.keys))];
  const rows = items.map((item) =>
    names.map((name) => showValue(Object.hasOwn(item, name) ? item[name] : null, files)),
  );
  return box("", table(names.map(labelOf), rows), more);
}

/** `rows` are lists of what their cells hold. */
export function table(headings, rows) {
  const head = element(
    "thead",
    {},
    element(
      "tr",
      {},
      headings.map((text) => element("th", { scope: "col" }, text)),
    ),
  );
  const body = element(
    "tbody",
    {},
    rows.map((cells) =>
      element(
        "tr",
        {},
        cells.map((cell) => element("td", {}, cell)),
      ),
    ),
  );
  return box("wide", element("table", {}, head, body));
}
