// The API's reference, drawn from its OpenAPI document.

import { get } from "./api.js";
import { byId, html, show, table } from "./dom.js";
import { notesOn, referredTo, typeOf } from "./schema.js";

const code = (text) => html("code", {}, text);
const prose = (text = "") => text.split("`").map((part, at) => (at % 2 ? code(part) : part));
const schemaOf = (message) => Object.values(message.content ?? {})[0]?.schema;

function grouped(entries, keyOf) {
  const groups = new Map();
  for (const entry of entries) {
    const key = keyOf(entry);
    groups.set(key, [...(groups.get(key) ?? []), entry]);
  }
  return [...groups];
}

function fields(heading, entries) {
  const rows = entries.map(({ name, schema, required, description = schema.description }) => [
    [code(name), required && html("span", { class: "required" }, " required")],
    code(typeOf(schema)),
    prose(notesOn({ ...schema, description })),
  ]);
  return table("reference", [heading, "Type", "Notes"], rows);
}

/** A table for each named object in `schema`. */
function objects(schema, named, { markRequired }) {
  return [...referredTo(schema, named)].map((title) => {
    const { properties = {}, required = [] } = named[title];
    const entries = Object.entries(properties).map(([name, field]) => ({
      name,
      schema: field,
      required: markRequired && required.includes(name),
    }));
    return fields(title, entries);
  });
}

function responses(byStatus, named) {
  const alike = grouped(Object.entries(byStatus), ([, response]) => JSON.stringify(response));
  const rows = alike.map(([, group]) => {
    const [[, response]] = group;
    const schema = schemaOf(response);
    const statuses = group.map(([status]) => status).join(", ");
    return [statuses, schema ? code(typeOf(schema)) : "No body", response.description];
  });
  return [
    table("reference", ["Status", "Type", "Meaning"], rows),
    objects(Object.values(byStatus).map(schemaOf), named, { markRequired: false }),
  ];
}

function route({ method, path, description, parameters, requestBody, responses: answers }, named) {
  const body = requestBody && schemaOf(requestBody);
  const summary = html(
    "summary",
    {},
    html("span", { class: `method ${method}` }, method.toUpperCase()),
    " ",
    code(path),
    " ",
    html("span", { class: "muted" }, prose(description)),
  );
  return html(
    "details",
    {},
    summary,
    parameters?.length > 0 && [html("h3", {}, "Query parameters"), fields("Name", parameters)],
    body && [
      html("h3", {}, "Body"),
      html("p", {}, "JSON: ", code(typeOf(body)), " ", notesOn(body)),
      objects(body, named, { markRequired: true }),
    ],
    html("h3", {}, "Responses"),
    responses(answers, named),
  );
}

function reference({ info, paths, components, security }) {
  const routes = Object.entries(paths).flatMap(([path, methods]) =>
    Object.entries(methods).map(([method, operation]) => ({ method, path, ...operation })),
  );
  const access = security ? " Send the key as `Authorization: Bearer KEY`." : "";
  const sections = grouped(routes, ({ tags }) => tags?.[0] ?? "other").map(([tag, members]) => {
    const entries = members.map((each) => route(each, components.schemas));
    return html("section", { class: "card" }, html("h2", {}, tag), entries);
  });
  return [html("p", { class: "muted" }, prose(info.description + access)), sections];
}

try {
  const openapi = await get("/openapi.json");
  show(byId("version"), `version ${openapi.info.version}`);
  show(byId("reference"), reference(openapi));
} catch (error) {
  const message = `Could not load the API's description: ${error.message}`;
  show(byId("reference"), html("p", { class: "notice bad", role: "alert" }, message));
}
