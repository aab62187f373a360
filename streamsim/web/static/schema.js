// JSON Schemas, put into words.

const nameOfReference = ({ $ref }) => $ref.split("/").at(-1);

const alternatives = (schema) => schema.oneOf ?? schema.anyOf;

/** Such as `list of (string | integer)`. */
export function typeOf(schema = {}) {
  if (schema.$ref) return nameOfReference(schema);
  if (schema.enum) return schema.enum.map((value) => JSON.stringify(value)).join(" | ");
  if (alternatives(schema)) return alternatives(schema).map(typeOf).join(" | ");
  if (schema.prefixItems) return `[${schema.prefixItems.map(typeOf).join(", ")}]`;
  const inner = (part) => (alternatives(part) ? `(${typeOf(part)})` : typeOf(part));
  if (schema.items) return `list of ${inner(schema.items)}`;
  if (schema.additionalProperties) return `map of ${inner(schema.additionalProperties)}`;
  return [schema.type ?? "any"].flat().join(" | ");
}

/** The description, limits and default, as sentences. */
export function notesOn({ description, minimum, maximum, maxItems, default: usual }) {
  return [
    description?.replace(/\.?$/, "."),
    minimum !== undefined && `At least ${minimum}.`,
    maximum !== undefined && `At most ${maximum}.`,
    maxItems !== undefined && `At most ${maxItems} entries.`,
    usual !== undefined && `Default: ${JSON.stringify(usual)}.`,
  ]
    .filter(Boolean)
    .join(" ");
}

/** The names of the schemas that this one refers to, at any depth. */
export function referredTo(schema, named, found = new Set()) {
  if (schema?.$ref) {
    const name = nameOfReference(schema);
    if (!found.has(name)) referredTo(named[name], named, found.add(name));
  } else if (schema && typeof schema === "object") {
    for (const part of Object.values(schema)) referredTo(part, named, found);
  }
  return found;
}
