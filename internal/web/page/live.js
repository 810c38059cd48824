// Keeps one view up to date by asking again. Streams would serve a few tabs only: a browser
// opens six plain HTTP connections to a server at most.

import { ApiError, call } from "./api.js";

/** @import { Query } from "./address.js" */
/** @import { Child } from "./dom.js" */
/** @import { Identity } from "./types.js" */

/** @typedef {(visit: Visit) => Promise<Child>} View */

const shortestPause = 1000;
const longestPause = 10_000;
/** How long a view waits for the first value of something slow. */
const grace = 250;

/** One stay at one address. */
export class Visit {
  #life = new AbortController();
  #wake = () => {};
  #woken = false;
  #drawn = false;
  /** @type {Map<string, {due: number, value?: unknown, error?: unknown}>} */
  #kept = new Map();

  /**
   * @param {string} name What follows the section in the path.
   * @param {Query} query
   * @param {Identity} identity
   */
  constructor(name, query, identity) {
    this.name = name;
    this.query = query;
    this.identity = identity;
  }

  /** A call that ends with the visit. @type {typeof call} */
  call = (name, request) => call(name, request, { signal: this.#life.signal });

  /**
   * Returns the last value of something costly, and renews it in the background now and then.
   * It is undefined while the first is slow to come.
   * @template Value
   * @param {string} key
   * @param {number} every In milliseconds.
   * @param {() => Promise<Value>} load
   * @returns {Promise<Value | undefined>}
   */
  async seldom(key, every, load) {
    const first = !this.#kept.has(key);
    const kept = this.#kept.get(key) ?? { due: 0 };
    this.#kept.set(key, kept);
    if (performance.now() >= kept.due) {
      kept.due = Number.POSITIVE_INFINITY;
      const loading = load().then(
        (value) => Object.assign(kept, { value, error: undefined, due: performance.now() + every }),
        (error) => Object.assign(kept, { error, due: 0 }),
      );
      if (first && !(await Promise.race([loading, new Promise((resolve) => setTimeout(resolve, grace))]))) loading.then(() => this.refresh());
    }
    if (kept.error) throw kept.error;
    return /** @type {Value | undefined} */ (kept.value);
  }

  /**
   * Returns a value that stays the same for the whole visit.
   * @template Value
   * @param {string} key
   * @param {() => Promise<Value>} load
   * @returns {Promise<Value>}
   */
  async once(key, load) {
    if (!this.#kept.has(key)) this.#kept.set(key, { due: Number.POSITIVE_INFINITY, value: await load() });
    return /** @type {Value} */ (this.#kept.get(key)?.value);
  }

  /**
   * Like seldom, for an ornament: its first load begins once the view has been drawn without it.
   * @template Value
   * @param {string} key
   * @param {number} every
   * @param {() => Promise<Value>} load
   * @returns {Promise<Value | undefined>}
   */
  async afterwards(key, every, load) {
    if (this.#drawn) return this.seldom(key, every, load);
    requestAnimationFrame(() => setTimeout(() => this.refresh()));
    return undefined;
  }

  /**
   * Shows the view until the visit ends. A hidden tab asks for nothing, and a slow cluster is asked less often.
   * @param {View} view
   * @param {(content: Child) => void} show
   * @param {(error: unknown) => void} fail
   */
  async run(view, show, fail) {
    const { signal } = this.#life;
    // One slow answer, as in a failover, is not yet a slow cluster.
    let tookBefore = 0;
    while (!signal.aborted) {
      const start = performance.now();
      let failed = false;
      this.#woken = false;
      try {
        const content = await view(this);
        if (!signal.aborted) show(content);
        this.#drawn = true;
      } catch (error) {
        if (signal.aborted) return;
        if (!(error instanceof ApiError)) reportError(error);
        failed = true;
        fail(error);
      }
      const took = performance.now() - start;
      const pause = Math.min(Math.max(shortestPause, failed ? 0 : 4 * Math.min(took, tookBefore)), longestPause);
      tookBefore = failed ? 0 : took;
      if (this.#woken) continue;
      await new Promise((resolve) => {
        this.#wake = () => resolve(undefined);
        setTimeout(() => document.hidden || resolve(undefined), pause);
      });
    }
  }

  refresh() {
    this.#woken = true;
    this.#wake();
  }

  end() {
    this.#life.abort();
    this.#wake();
  }
}
