// The one form builder: for a graph's inputs, a question's answer, an approval's arguments and a link's limits.
//
// A *field* has an `element`, and `read()`, which gives its value, or `undefined` if it is left empty. For a value that
// does not fit, `read()` says why beside the field and throws, and `read(true)` leaves it out of its object.
// The server checks everything again.

import { isObject } from "./api.js";
import {
  checkboxControl,
  checklistControl,
  choiceControl,
  fileControl,
  jsonControl,
  numberControl,
  textControl,
} from "./controls.js";
import { alertBox, box, button, element, icon, iconButton, randomId } from "./dom.js";
import { isFile } from "./files.js";
import { labelOf } from "./wording.js";

const DEEPEST = 6; // Below this, as in a schema that refers to itself, a value is typed as JSON.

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
    if (schema.enum) return choiceControl(schema.enum, initial, { required: place.required });
    if (items?.enum) return checklistControl(items.enum, Array.isArray(initial) ? initial : []);
    if (type === "boolean" && (schema.nullable || (isAbsent && !place.required)))
      return choiceControl([true, false], initial, { nullable: true });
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
  if (input) {
    Object.assign(input, { id, ariaRequired: input.matches("button, output") ? null : required });
    input.setAttribute("aria-describedby", `${id}-hint ${problem.id}`);
  }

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
