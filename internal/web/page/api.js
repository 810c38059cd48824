// Calls the public API as Connect JSON.

import { messages, routes } from "./schema.js";

/** @import { Calls } from "./types.js" */

// Not a cookie, which would also go to every other port of the host, where users' tasks listen.
export const sessionKey = "stint.session";

/** A server that has frozen never answers. Behind a relay, another takes over much sooner. */
const patience = 20_000;

export class ApiError extends Error {
  /**
   * @param {string} code As Connect names it.
   * @param {string} message
   */
  constructor(code, message) {
    super(message);
    this.code = code;
  }
}

/** @type {(error: unknown) => string} */
export const codeOf = (error) => (error instanceof ApiError ? error.code : "");

/** @type {(error: unknown) => string} */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));

/** @returns {{id: string, secret: string} | undefined} */
export function session() {
  const [id, secret] = localStorage.getItem(sessionKey)?.split(" ") ?? [];
  return id && secret ? { id, secret } : undefined;
}

/** @typedef {{signal?: AbortSignal, bearer?: string}} Options */

/** @param {Error} error @returns {never} */
function lost(error) {
  throw error.name === "AbortError" ? error : new ApiError("unavailable", `the server at ${location.host} does not answer`);
}

/** @type {(path: string, type: string, body: BodyInit, options: Options) => Promise<Response>} */
async function post(path, type, body, { signal, bearer = session()?.secret ?? "" }) {
  const headers = { "Content-Type": type, Authorization: `Bearer ${bearer}` };
  const response = await fetch(path, { method: "POST", headers, body, signal, credentials: "omit", redirect: "error" }).catch(lost);
  if (response.ok) return response;
  const failure = await response.json().catch(() => ({}));
  throw new ApiError(failure.code ?? "unavailable", failure.message ?? `the server answered with status ${response.status}`);
}

/**
 * Puts back the zero values that JSON leaves out. They are shared, so a response is never changed in place.
 * @param {string} name
 * @param {Record<string, unknown>} message
 * @returns {unknown}
 */
function complete(name, message) {
  const { zeros, nested = {} } = messages[name] ?? {};
  const whole = { ...zeros, ...message };
  for (const [field, inner] of Object.entries(nested)) {
    const value = message[field];
    if (Array.isArray(value)) whole[field] = value.map((item) => complete(inner, item));
    else if (value) whole[field] = complete(inner, /** @type {Record<string, unknown>} */ (value));
  }
  return whole;
}

/**
 * @template {keyof Calls} Name
 * @param {Name} name
 * @param {Calls[Name]["request"]} request
 * @param {Options} [options]
 * @returns {Promise<Calls[Name]["response"]>}
 */
export async function call(name, request, options = {}) {
  const [service, reply] = routes[name];
  const signal = AbortSignal.any([AbortSignal.timeout(patience), ...(options.signal ? [options.signal] : [])]);
  const response = await post(`stint.v1.${service}/${name}`, "application/json", JSON.stringify(request), { ...options, signal });
  return /** @type {Calls[Name]["response"]} */ (complete(reply, await response.json().catch(lost)));
}

/**
 * @template {keyof Calls} Name
 * @param {Name} name
 * @param {Calls[Name]["request"]} request
 * @param {Options} options
 * @returns {AsyncGenerator<Calls[Name]["response"]>}
 */
export async function* stream(name, request, options) {
  const [service, reply] = routes[name];
  const response = await post(`stint.v1.${service}/${name}`, "application/connect+json", framed(JSON.stringify(request)), options);
  for await (const { last, message } of frames(response)) {
    if (message.error && last) throw new ApiError(message.error.code, message.error.message);
    if (last) return;
    yield/** @type {Calls[Name]["response"]} */ (complete(reply, message));
  }
  throw new ApiError("unavailable", "the connection was lost");
}

// A frame is a byte of flags, four of length, and the message.
const frameHead = 5;
const endOfStream = 2;

/** @param {string} text */
function framed(text) {
  const message = new TextEncoder().encode(text);
  const frame = new Uint8Array(frameHead + message.length);
  new DataView(frame.buffer).setUint32(1, message.length);
  frame.set(message, frameHead);
  return frame;
}

/** @param {Response} response */
async function* frames(response) {
  const reader = response.body?.getReader();
  let held = new Uint8Array();
  for (;;) {
    const chunk = (await reader?.read().catch(() => undefined))?.value;
    if (!chunk) return;
    const joined = new Uint8Array(held.length + chunk.length);
    joined.set(held);
    joined.set(chunk, held.length);
    held = joined;
    while (held.length >= frameHead) {
      const head = new DataView(held.buffer, held.byteOffset);
      const end = frameHead + head.getUint32(1);
      if (held.length < end) break;
      yield { last: (head.getUint8(0) & endOfStream) !== 0, message: JSON.parse(new TextDecoder().decode(held.subarray(frameHead, end))) };
      held = held.subarray(end);
    }
  }
}

/** Spends a sign-in code on a session, which takes the place of any other. @param {string} code */
export async function signIn(code) {
  const response = await post("ui/session", "application/json", "{}", { bearer: encodeURIComponent(code), signal: AbortSignal.timeout(patience) });
  const { id, secret } = await response.json();
  await signOut().catch(() => {}); // the old one expires by itself
  localStorage.setItem(sessionKey, `${id} ${secret}`);
}

/** Ends the session on the cluster. The browser forgets it even if that fails. */
export async function signOut() {
  const ending = session();
  localStorage.removeItem(sessionKey);
  try {
    if (ending) await call("RevokeToken", { id: ending.id }, { bearer: ending.secret });
  } catch (error) {
    if (codeOf(error) !== "unauthenticated") throw error;
  }
}

/**
 * Reads pages until it has enough. A filter that few things match gives short or empty
 * pages, so it also stops after a while, and says where to go on.
 * @template Item
 * @param {number} enough
 * @param {string} pageToken
 * @param {(page: {pageSize: number, pageToken: string}) => Promise<[Item[], string]>} read
 * @returns {Promise<{items: Item[], next: string}>}
 */
export async function gather(enough, pageToken, read) {
  const until = performance.now() + 600;
  /** @type {Item[]} */
  const items = [];
  let next = pageToken;
  do {
    const [found, token] = await read({ pageSize: enough - items.length, pageToken: next });
    items.push(...found);
    next = token;
  } while (next && items.length < enough && performance.now() < until);
  return { items, next };
}
