// What every page needs: keys, calls to the API, and swapping in a page that the server has rendered.

export const main = () => document.querySelector("main");

let hiding;
/** Show a line of news. Bad news stays until the next. */
export function say(text, tone = "") {
  const status = document.querySelector("#status");
  [status.textContent, status.className] = [text, tone];
  clearTimeout(hiding);
  if (tone !== "garbage") hiding = setTimeout(() => (status.textContent = ""), 5000);
}

export const complain = (error) => say(error.message, "garbage");

export async function call(method, path, body) {
  const token = document.querySelector("meta[name=csrf-token]").content;
  const headers = { "Content-Type": "application/json", "X-CSRF-Token": token };
  // With keepalive, a verdict is still sent if the page is closed at once.
  const reply = await fetch(path, { method, headers, body: JSON.stringify(body), keepalive: true });
  const answer = await reply.json().catch(() => null);
  const replaces = Number(reply.headers.get("X-Standing-Verdict"));
  if (replaces && confirm(`${answer.detail} Replace it with ${body.verdict}?`)) return call(method, path, { ...body, replaces });
  if (!reply.ok) throw new Error(answer?.detail ?? `The server answered ${reply.status}.`, { cause: reply.status });
  return answer;
}

export async function fetchMain(address = location.href) {
  const reply = await fetch(address);
  if (reply.redirected) location.assign(reply.url);
  const fetched = new DOMParser().parseFromString(await reply.text(), "text/html").querySelector("main");
  if (!reply.ok) throw new Error(fetched?.textContent.trim() ?? `The server answered ${reply.status}.`);
  return document.adoptNode(fetched);
}

export function show(next) {
  main().replaceWith(next);
  next.focus({ preventScroll: true });
}

/** Call `act` with each element that fits `selector` and is clicked, on this page or one swapped in later. */
export function onClick(selector, act) {
  document.addEventListener("click", async ({ target }) => {
    const element = target.closest(selector);
    if (element) await act(element)?.catch?.(complain);
  });
}

document.addEventListener("keydown", (event) => {
  if (event.key === "Escape") return main().focus({ preventScroll: true });
  if (event.repeat || event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input, select")) return;
  if (event.key === "Enter" && event.target.matches("a, button, summary")) return;
  const element = document.querySelector(`[aria-keyshortcuts="${CSS.escape(event.key)}" i]`);
  if (!element) return;
  event.preventDefault();
  element.matches("input") ? element.focus() : element.click();
});

// A form with data-call="METHOD PATH" is sent as JSON, along with its data-values. Then the page is drawn again, or
// with data-part only the part around the form, or with data-then another page is opened.
document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (!form.dataset.call) return;
  event.preventDefault();
  const body = { ...JSON.parse(form.dataset.values ?? "{}"), ...Object.fromEntries(new FormData(form, event.submitter)) };
  try {
    await call(...form.dataset.call.split(" "), body);
    if (form.dataset.then) return location.assign(form.dataset.then);
    const part = form.closest("[data-part]");
    if (part) part.replaceWith((await fetchMain(part.dataset.part)).querySelector("[data-part]"));
    else show(await fetchMain());
    main().focus({ preventScroll: true });
    say(form.dataset.done ?? "");
  } catch (error) {
    complain(error);
  }
});

setInterval(async () => {
  // Not while someone is moving through it with the keyboard.
  const idle = () => !main().querySelector(":focus");
  const fresh = "live" in main().dataset && !document.hidden && idle() && (await fetchMain().catch(complain));
  if (fresh && idle()) main().replaceWith(fresh);
}, 15_000);
