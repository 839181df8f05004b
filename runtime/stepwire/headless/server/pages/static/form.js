// The one form builder: for a graph's inputs, a question's answer, an approval's arguments and a link's limits.
//
// A *field* has an `element`, and `read()`, which gives its value, or `undefined` if it is left empty. For a value that
// does not fit, `read()` says why beside the field and throws, and `read(true)` leaves it out of its object.
// The server checks everything again.

import { isObject, parseJson } from "./api.js";
import { alertBox, box, button, element, icon, iconButton, labelOf, randomId } from "./dom.js";
import { ChosenFiles, isFile } from "./files.js";
import { textOf } from "./values.js";

const DEEPEST = 6; // Below this, as in a schema that refers to itself, a value is typed as JSON.
const INPUT_TYPES = { date: "date", email: "email" };

/** A field for a whole JSON Schema, filled in with `value`. A chosen file is read as the browser's `File`. */
export function buildForm(schema, value, label = "Your answer") {
  return buildField(schema, value, { root: schema, label, required: true, depth: 0 });
}

function buildField(given, value, place) {
  const schema = resolved(given, place.root);
  const initial = value === undefined ? schema.default : value;
  const type = schema.type ?? (schema.properties ? "object" : typeOf(initial));
  const isAbsent = initial === undefined || initial === null;
  const items = type === "array" && resolved(schema.items ?? {}, place.root);
  const control = () => {
    if (isFile(initial)) return { input: element("output", {}, initial.name), read: () => initial };
    if (schema.format === "binary" || items?.format === "binary") return fileControl(type === "array");
    if (schema.enum) return choiceControl(schema.enum, initial, place.required);
    if (items?.enum) return checklistControl(items.enum, Array.isArray(initial) ? initial : []);
    if (type === "boolean" && (schema.nullable || (isAbsent && !place.required)))
      return choiceControl([true, false], initial);
    if (type === "boolean") return checkboxControl(initial);
    if (type === "number" || type === "integer") return numberControl(schema, initial);
    if (type === "string") return textControl(schema, initial);
    const hasNames = isObject(initial) && Object.keys(initial).length > 0;
    const fitsType = isAbsent || typeOf(initial) === type; // Otherwise it is shown as JSON, to be put right.
    if (place.depth < DEEPEST && fitsType && type === "array") return listControl(items, initial, place);
    if (place.depth < DEEPEST && fitsType && type === "object" && (hasNames || schema.properties)) {
      return objectControl(schema, initial ?? {}, place);
    }
    return jsonControl(type, initial);
  };
  return labelled(control(), schema, initial, place);
}

/** Follows `$ref`, and reads "this or null" as `nullable`. Of several other types, none is chosen. */
function resolved(given, root) {
  let schema = isObject(given) ? given : {};
  const forms = schema.anyOf ?? schema.oneOf ?? (Array.isArray(schema.type) && schema.type.map((type) => ({ type })));
  if (forms) {
    const others = forms.filter((form) => form.type !== "null");
    const only = others.find((form) => form.format === "binary") ?? (others.length === 1 ? others[0] : { type: "any" });
    schema = { ...schema, type: undefined, ...only, nullable: others.length < forms.length };
  }
  const referred = schema.$ref
    ?.split("/")
    .slice(1)
    .reduce((part, name) => part?.[name], root);
  return referred ? { ...referred, ...schema, type: referred.type } : schema;
}

function typeOf(value) {
  if (value === undefined || value === null) return "any";
  return Array.isArray(value) ? "array" : JSON.isRawJSON?.(value) ? "number" : typeof value;
}

/** Puts a label, a hint and a place for a problem around a control. A control without an `input` is a group. */
function labelled(control, schema, initial, { label, required, depth }) {
  const [id, problem, input] = [randomId(), alertBox(), control.input];
  const hint = schema.description && element("p", { className: "hint", id: `${id}-hint` }, schema.description);
  const isWhole = depth === 0 && control.isObject;
  const title = [
    schema.title && !isWhole ? schema.title : label,
    !required && initial == null && element("small", {}, " optional"),
  ];
  const made = input
    ? box(
        input.type === "checkbox" ? "field checkbox" : "field",
        element("label", { htmlFor: id }, title),
        hint,
        control.element ?? input,
        problem,
      )
    : element(
        "fieldset",
        { className: isWhole ? "whole" : "field" },
        !isWhole && element("legend", {}, title),
        hint,
        control.element,
        problem,
      );
  problem.id = `${id}-problem`;
  if (input)
    Object.assign(input, { id, ariaRequired: input.matches("button, output") ? null : required }).setAttribute(
      "aria-describedby",
      `${id}-hint ${problem.id}`,
    );

  const report = (message) => {
    problem.textContent = message;
    if (input) input.ariaInvalid = Boolean(message);
  };
  made.addEventListener("input", () => report(""));

  function read(leniently = false) {
    report("");
    try {
      const value = control.read(leniently);
      if (value !== undefined) return value;
      if (schema.nullable && (required || initial !== undefined)) return null;
      if (initial === null && !schema.type) return null;
      if (required) throw new Error(control.ifMissing ?? "Fill this in.");
      return undefined;
    } catch (error) {
      if (!error.isShown) report(error.message);
      throw Object.assign(error, { isShown: true, input: error.input ?? input });
    }
  }

  return {
    element: made,
    read: depth ? read : (leniently) => focusingOnProblem(() => read(leniently)),
    isEmpty: control.isEmpty ?? (() => isEmpty(control)),
  };
}

function isEmpty(control) {
  return control.input?.type === "checkbox" ? !control.input.checked : !control.input?.value;
}

function focusingOnProblem(read) {
  try {
    return read();
  } catch (error) {
    error.input?.focus();
    throw error;
  }
}

/** Reads every field, so that all problems show at once, and then throws the first, or leniently leaves them out. */
function readAll(fields, leniently = false) {
  const problems = [];
  const values = fields.map((field) => {
    try {
      return field.read();
    } catch (error) {
      problems.push(error);
    }
  });
  if (problems.length && !leniently) throw problems[0];
  return values;
}

function textControl(schema, initial) {
  const text = textOf(initial);
  // A date field would drop, unseen, a value that is no date.
  const type = schema.format === "date" && !/^(\d{4}-\d\d-\d\d)?$/.test(text) ? undefined : INPUT_TYPES[schema.format];
  const input = type
    ? element("input", { type, value: text })
    : element("textarea", { rows: 1, dir: "auto", value: text });
  const shown = input.value; // The browser changes line endings, which is no change by the person.
  return {
    input,
    read() {
      if (input.value === shown && typeof initial === "string") return initial;
      if (!input.validity.valid) throw new Error(input.validationMessage);
      return input.value || (text && !schema.nullable && schema.default !== undefined ? "" : undefined);
    },
  };
}

/** Not `type="number"`, which drops what it does not understand, and so reads 1,5 as 15. */
function numberControl(schema, initial) {
  const isWhole = schema.type === "integer";
  const inputMode = schema.minimum >= 0 ? (isWhole ? "numeric" : "decimal") : "text";
  const input = element("input", { type: "text", inputMode, value: textOf(initial) });
  return {
    input,
    read() {
      const text = input.value.trim();
      if (!text) return undefined;
      if (
        !(isWhole ? /^[-+]?\d+$/ : /^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$/i).test(text) ||
        !Number.isFinite(Number(text))
      ) {
        throw new Error(isWhole ? "Write a whole number, like 1234." : "Write a number, like 1234.5.");
      }
      if (Number(text) < schema.minimum) throw new Error(`The least is ${schema.minimum}.`);
      if (Number(text) > schema.maximum) throw new Error(`The most is ${schema.maximum}.`);
      return /^-?[1-9]\d*$/.test(text) ? parseJson(text) : Number(text);
    },
  };
}

function checkboxControl(initial) {
  const input = element("input", { type: "checkbox", checked: initial === true });
  return { input, read: () => input.checked };
}

function choiceControl(all, initial, required) {
  const choices = all.filter((choice) => choice !== null);
  const chosen = choices.findIndex((choice) => JSON.stringify(choice) === JSON.stringify(initial));
  const options = choices.map((choice, place) =>
    element("option", { value: place, selected: place === chosen }, textOf(choice)),
  );
  const none =
    (chosen < 0 || choices.length < all.length || required === undefined) &&
    element("option", { value: "" }, required ? "Choose…" : "None");
  const input = element("select", {}, none, options);
  input.value = chosen < 0 ? "" : chosen;
  return { input, ifMissing: "Choose one.", read: () => (input.value ? choices[input.value] : undefined) };
}

function checklistControl(choices, initial) {
  const boxes = choices.map((choice) => element("input", { type: "checkbox", checked: initial.includes(choice) }));
  const read = () => choices.filter((_, place) => boxes[place].checked);
  const labels = choices.map((choice, place) => element("label", {}, boxes[place], textOf(choice)));
  return { element: box("checklist", labels), read, isEmpty: () => !read().length };
}

function fileControl(takesMany) {
  const chosen = new ChosenFiles(takesMany, () => input.dispatchEvent(new Event("input", { bubbles: true })));
  const label = takesMany ? "Choose files, or drop them here" : "Choose a file, or drop it here";
  const input = button([icon("attach"), label], () => chosen.input.click(), "drop");
  chosen.takeDropsOn(input);
  return {
    input,
    element: box("", input, chosen.input, chosen.list),
    ifMissing: "Choose a file.",
    read: () => (takesMany && chosen.files.length ? chosen.files : chosen.files[0]),
    isEmpty: () => !chosen.files.length,
  };
}

/** For a value with no one type, anything that is not JSON is taken as text. */
function jsonControl(type, initial) {
  const input = element("textarea", { rows: 1, value: textOf(initial), spellcheck: type === "any" });
  const shown = input.value;
  return {
    input,
    read() {
      if (input.value === shown) return initial ?? undefined;
      try {
        return input.value.trim() ? parseJson(input.value) : undefined;
      } catch {
        if (type === "any") return input.value;
        throw new Error(`Write it as JSON, like ${type === "array" ? '["a", "b"]' : '{"name": "value"}'}.`);
      }
    },
  };
}

/** What the value has besides the schema's properties gets a field too, so nothing is passed on unseen. */
function objectControl(schema, initial, place) {
  const properties = new Map(Object.entries(schema.properties ?? {}));
  const given = new Map(Object.entries(initial));
  const names = [...new Set([...properties.keys(), ...(schema.additionalProperties === false ? [] : given.keys())])];
  const fields = names.map((name) => {
    const required = schema.required?.includes(name) ?? false;
    return buildField(properties.get(name), given.get(name), {
      ...place,
      label: labelOf(name),
      required,
      depth: place.depth + 1,
    });
  });
  const isEmpty = () => fields.every((field) => field.isEmpty());
  return {
    element: box(
      "fields",
      fields.map((field) => field.element),
    ),
    isObject: true,
    isEmpty,
    read(leniently) {
      if ((!place.required || schema.nullable) && !given.size && isEmpty()) return undefined;
      const entries = readAll(fields, leniently).map((value, number) => [names[number], value]);
      return Object.fromEntries(entries.filter(([, value]) => value !== undefined));
    },
  };
}

function listControl(given, initial, place) {
  const likeTheFirst = Object.keys(given).length ? given : { type: typeOf(initial?.[0]) };
  const [rows, fields] = [box("rows"), new Set()];
  const addButton = button(
    [icon("add"), "Add"],
    () => add().querySelector("input, textarea, select, button").focus(),
    "quiet",
  );
  addButton.ariaLabel = `Add to ${place.label}`;
  let made = 0;

  function add(value) {
    const label = `${place.label} ${++made}`;
    const field = buildField(value === undefined ? likeTheFirst : given, value, {
      ...place,
      label,
      required: true,
      depth: place.depth + 1,
    });
    const remove = () => {
      fields.delete(field);
      row.remove();
      addButton.focus();
    };
    const row = box("row", field.element, iconButton("close", `Remove ${label}`, remove));
    fields.add(field);
    return rows.appendChild(row);
  }

  for (const value of initial ?? []) add(value);
  const read = () => (made || initial || place.required ? readAll([...fields]) : undefined);
  return { element: box("", rows, addButton), read, isEmpty: () => !fields.size };
}
