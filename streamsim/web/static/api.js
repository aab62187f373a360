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

async function send(url, options) {
  const headers = { "Content-Type": "application/json" };
  if (hasKey()) {
    // A header holds bytes, and the service compares them with its key's UTF-8.
    const key = new TextEncoder().encode(sessionStorage.getItem(KEY_NAME));
    headers.Authorization = `Bearer ${String.fromCharCode(...key)}`;
  }
  const response = await fetch(url, { ...options, headers }).catch(unanswered);
  if (response.ok) return response;
  const body = await response.json().catch(() => null);
  throw new ApiError(response.status, body?.message ?? `an error, with status ${response.status}`);
}

function unanswered() {
  throw new ApiError(0, "the service does not answer");
}

async function request(method, url, body) {
  const signal = AbortSignal.timeout(TIMEOUT_MS);
  const response = await send(url, { method, signal, body: JSON.stringify(body) });
  return { status: response.status, body: await response.json().catch(unanswered) };
}

export const get = async (path, parameters) =>
  (await request("GET", address(path, parameters))).body;
export const post = async (path, body) => (await request("POST", address(path), body)).body;

export const spaces = async () => (await request("GET", "/v1/spaces")).body;

/** Set a rating, or with `null` remove it. Returns whether that became visible in time. */
export async function rate(user, item, rating) {
  const { status } = await (rating === null
    ? request("DELETE", address("/v1/ratings", { user, item, wait: true }))
    : request("POST", address("/v1/ratings", { wait: true }), { user, item, rating }));
  return status === 200;
}

/** Returns a function from each of these ids to what it is called. */
export async function labels(kind, ids) {
  const known = new Map(Object.entries(await post(`/v1/${kind}/labels`, { ids })));
  return (id) => known.get(id) ?? id;
}

/** `{id, label, ratings}`, where `ratings` is 0 for an id that is not known. */
export async function describe(kind, id) {
  const [match] = await get(`/v1/${kind}/search`, { q: id, k: 1 });
  return match?.id === id.normalize() ? match : { id, label: null, ratings: 0 };
}

/** Each value of a stream of server-sent events. `EventSource` could not send the key. */
export async function* events(path, parameters, signal) {
  const response = await send(address(path, parameters), { signal });
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let unread = "";
  for (;;) {
    const { value, done } = await reader.read().catch(unanswered);
    if (done) return;
    const whole = (unread + value).split("\n\n");
    unread = whole.pop();
    yield* whole
      .filter((each) => each.startsWith("data:"))
      .map((each) => JSON.parse(each.slice(5)));
  }
}
