// What every page shares: calls to the API, messages, and parts that are drawn again.

export const byId = (id) => document.getElementById(id);
export const csrf = document.querySelector("meta[name=csrf-token]").content;
export const UNREACHABLE = "The server doesn't answer.";

/** Resolves to the answer's JSON, or throws an error whose message is for the user. */
export async function call(method, path, body) {
  const headers = { "X-CSRF-Token": csrf, "Content-Type": "application/json" };
  const response = await fetch(path, { method, headers, body: JSON.stringify(body) }).catch(() => {
    throw new Error(UNREACHABLE);
  });
  if (response.headers.has("WWW-Authenticate")) location.reload(); // the session is over, so this leads to the login
  const answer = await response.json().catch(() => null);
  if (!response.ok) throw new Error(answer?.detail ?? `The server answered with error ${response.status}.`);
  return answer;
}

/** A failure stays until it is clicked. */
export function toast(text, { isFailure = false, isPersistent = isFailure } = {}) {
  const message = Object.assign(document.createElement("p"), { textContent: text, onclick: () => message.remove() });
  message.classList.toggle("failure", isFailure);
  byId("toasts").append(message);
  if (!isPersistent) setTimeout(() => message.remove(), 6000);
  return message;
}

/** Calls `action` with the form's fields, and shows a refusal in the form. */
export function onSubmit(form, action) {
  form?.addEventListener("submit", async (event) => {
    event.preventDefault();
    const error = form.querySelector(".error");
    error.textContent = "";
    await action(Object.fromEntries(new FormData(form))).catch((refusal) => (error.textContent = refusal.message));
  });
}

/** Fetches the page again, and takes over the content of its `data-live` parts. */
export async function redraw() {
  const fresh = new DOMParser().parseFromString(await (await fetch(location.pathname)).text(), "text/html");
  const focused = document.activeElement.id;
  for (const open of document.querySelectorAll("details[id][open]")) fresh.getElementById(open.id).open = true;
  for (const part of fresh.querySelectorAll("[data-live]")) {
    byId(part.id)?.replaceChildren(...part.childNodes);
  }
  byId(focused)?.focus({ preventScroll: true });
  showTimes();
}

/** Repeats `action` for as long as the page is open, never twice at once. */
export async function every(milliseconds, action) {
  await action().catch(() => {});
  setTimeout(every, milliseconds, milliseconds, action);
}

export const isTyping = (event) => event.target.matches?.("select, input:not([type=radio], [type=checkbox], [type=range])");

function showTimes() {
  for (const time of document.querySelectorAll("time")) {
    time.textContent = new Date(time.dateTime).toLocaleString([], { dateStyle: "medium", timeStyle: "medium" });
  }
}

addEventListener("unhandledrejection", (event) => {
  toast(event.reason.message, { isFailure: true });
  if (event.reason.constructor === Error) event.preventDefault(); // a refusal, and no fault of the page
});
addEventListener("click", async (event) => {
  const request = event.target.closest("[data-call]")?.dataset;
  if (!request || (request.ask && !confirm(request.ask))) return;
  await call(...request.call.split(" "));
  if (request.then) location.assign(request.then);
  else await redraw();
});
showTimes();
