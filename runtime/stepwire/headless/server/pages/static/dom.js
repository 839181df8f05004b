// Builds elements. Text only ever becomes a text node, and the content policy refuses HTML from a string.

/** `properties` are the element's own, such as `onclick`; a name with a dash, and `role`, are attributes. */
export function element(tag, properties = {}, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(properties)) {
    if (value === undefined) continue;
    if (name === "role" || name.includes("-")) made.setAttribute(name, value);
    else made[name] = value;
  }
  return fill(made, ...children);
}

/** Replaces an element's children. Lists are flattened, and `false`, `null` and "" are left out. */
export function fill(parent, ...children) {
  parent.replaceChildren(...children.flat(Infinity).filter(Boolean));
  return parent;
}

export function box(className, ...children) {
  return element("div", { className }, ...children);
}

export function muted(text) {
  return element("p", { className: "muted" }, text);
}

export function logo() {
  return element("img", { src: new URL("icon.svg", import.meta.url), alt: "" });
}

export function button(label, onclick, className = "") {
  return element("button", { type: "button", className, onclick }, label);
}

/** It ignores the second click of a double click, which would run a form twice, or answer the next question too. */
export function submitButton(label, className, value) {
  const onclick = (event) => {
    if (event.detail > 1) event.preventDefault();
  };
  return element("button", { className, value, onclick }, label);
}

export function iconButton(name, label, onclick) {
  return element(
    "button",
    { type: "button", className: "icon", title: label, "aria-label": label, onclick },
    icon(name),
  );
}

const ICONS = {
  add: "M12 5v14M5 12h14",
  attach: "M19 11l-7.5 7.5a4.6 4.6 0 0 1-6.5-6.5l8-8a3.1 3.1 0 0 1 4.4 4.4l-8 8a1.5 1.5 0 0 1-2.2-2.2L14.5 7",
  back: "M15 5l-7 7 7 7",
  check: "M5 12.5l4.5 4.5L19 7",
  clock: "M12 3.5a8.5 8.5 0 1 0 0 17 8.5 8.5 0 0 0 0-17M12 7.5V12l3 2",
  close: "M6 6l12 12M18 6L6 18",
  copy: "M9 9h11v11H9zM15 5.5V4H4v11h1.5",
  download: "M12 4v11M7.5 11l4.5 4.5 4.5-4.5M5 20h14",
  file: "M6 3h8l4.5 4.5V21H6zM13.5 3v5h5",
  forward: "M9 5l7 7-7 7",
  send: "M12 19V5M6 11l6-6 6 6",
  stop: "M7 7h10v10H7z",
  warning: "M12 4L3 20h18zM12 10v4.5M12 17.3v.2",
};

export function icon(name) {
  const [svg, path] = ["svg", "path"].map((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag));
  svg.setAttribute("viewBox", "0 0 24 24");
  svg.setAttribute("aria-hidden", "true");
  path.setAttribute("d", ICONS[name]);
  svg.append(path);
  return svg;
}

/** A place for an error, which a screen reader reads out when it is filled. */
export function alertBox() {
  return element("p", { className: "problem", role: "alert" });
}

/** Tells a screen reader of something that happened away from the focus. */
export function announce(text) {
  document.getElementById("announcements").replaceChildren(element("p", {}, text));
}

/** Does `work` once at a time, and shows in `problem` why it failed. The focus stays where it is. */
export async function attempt(container, problem, work) {
  if (container.ariaBusy === "true") return;
  container.ariaBusy = "true";
  problem.textContent = "";
  try {
    await work();
  } catch (error) {
    if (!error.isShown) problem.textContent = error.message;
  } finally {
    container.ariaBusy = "false";
  }
}

/** `work(pressed)` is attempted, with the button that sent the form. */
export function onSubmit(form, problem, work) {
  form.onsubmit = (event) => {
    event.preventDefault();
    attempt(form, problem, () => work(event.submitter));
  };
}

/** Shows one child for each item, and keeps the children that are there, with their focus and what was typed. */
export function showInOrder(parent, children) {
  const wanted = new Set(children);
  for (const child of [...parent.children]) if (!wanted.has(child)) child.remove();
  children.forEach((child, place) => {
    if (parent.children[place] !== child) parent.insertBefore(child, parent.children[place] ?? null);
  });
}

/** A modal dialog with a title. It is removed when it closes, and the focus returns to where it was. */
export function openDialog(title, ...content) {
  const dialog = element("dialog", { "aria-label": title, closedBy: "any", onclose: () => dialog.remove() });
  const close = iconButton("close", "Close", () => dialog.close());
  document.body.append(fill(dialog, element("header", {}, element("h2", {}, title), close), box("content", content)));
  dialog.showModal();
  return dialog;
}

/** Plain HTTP from another machine has no clipboard, so there the text is offered for copying by hand. */
export function copyButton(label, text, caption) {
  const made = iconButton("copy", label, async () => {
    if (!navigator.clipboard) return void prompt(label, text());
    await navigator.clipboard.writeText(text());
    announce("Copied");
    fill(made, icon("check"), caption);
    setTimeout(() => fill(made, icon("copy"), caption), 1500);
  });
  made.classList.toggle("icon", !caption);
  return fill(made, icon("copy"), caption);
}

/** On a phone, Enter begins a new line, and focus would bring up the keys. */
export function hasKeyboard() {
  return matchMedia("(pointer: fine), (pointer: none)").matches;
}

/** Also where `crypto.randomUUID` is missing, as over plain HTTP. */
export function randomId() {
  return Array.from(crypto.getRandomValues(new Uint8Array(16)), (byte) => byte.toString(16).padStart(2, "0")).join("");
}
