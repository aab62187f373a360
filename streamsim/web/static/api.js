// Requests to the service, with the page's space and key.

const KEY_NAME = "streamsim.key";
const TIMEOUT_MS = 30_000;

export const space = new URLSearchParams(location.search).get("space");

export class ApiError extends Error {
  /** `status` is 0 if there was no answer. */
  constructor(status, message) {
    super(message);
    this.status = status;
  }

  get needsKey() {
    return this.status === 401 || this.status === 403;
  }
}

export const hasKey = () => sessionStorage.getItem(KEY_NAME) !== null;
export const setKey = (key) => sessionStorage.setItem(KEY_NAME, key);

/** A parameter whose value is a list is repeated. */
export function address(path, parameters = {}) {
  const url = new URL(path, location.origin);
  for (const [name, values] of Object.entries({ ...parameters, space })) {
    for (const value of [values ?? []].flat()) url.searchParams.append(name, value);
  }
  return url;
}

async function request(url, options = {}) {
  const headers = { ...options.headers };
  if (hasKey()) {
    // A header holds bytes, and the service compares them with its key's UTF-8.
    const key = new TextEncoder().encode(sessionStorage.getItem(KEY_NAME));
    headers.Authorization = `Bearer ${String.fromCharCode(...key)}`;
  }
  let response;
  try {
    response = await fetch(url, { ...options, headers, signal: AbortSignal.timeout(TIMEOUT_MS) });
  } catch {
    throw new ApiError(0, "the service does not answer");
  }
  const body = await response.json().catch(() => null);
  if (!response.ok || body === null) {
    const message = body?.message ?? `an unreadable answer, with status ${response.status}`;
    throw new ApiError(response.status, message);
  }
  return { status: response.status, body };
}

export async function get(path, parameters) {
  return (await request(address(path, parameters))).body;
}

/** Log a rating, and say whether it became visible in time. */
export async function rate(rating) {
  const { status } = await request(address("/v1/ratings", { wait: true }), {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(rating),
  });
  return status === 200;
}

export async function labels(kind, ids) {
  const found = ids.length ? await get(`/v1/${kind}/labels`, { id: [...new Set(ids)] }) : {};
  const known = new Map(Object.entries(found));
  return (id) => known.get(id) ?? id;
}
