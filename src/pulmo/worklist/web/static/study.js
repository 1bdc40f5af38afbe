import { byId, call, every, isTyping, onSubmit, redraw, toast } from "./api.js";
import { Viewer } from "./viewer.js";

const page = document.querySelector(".study");
const path = `/api/studies/${page.dataset.id}`;
const analysis = Number(page.dataset.analysis);
let study = await call("GET", path);
const start = JSON.parse(page.querySelector(".jump")?.dataset.at ?? null)?.slice(0, 3);
const viewer = analysis ? new Viewer(document.querySelector(".viewer"), study, start) : null;
let changes = Promise.resolve();
let finding = -1;

/** Sends changes one at a time, since each may build on the answer to the one before. */
function change(method, part, body = () => undefined) {
  const done = changes.then(async () => {
    study = (await call(method, `${path}/${part}`, body())) ?? study;
    await redraw();
  });
  changes = done.catch(() => {});
  return done;
}

function showFinding(number) {
  const buttons = [...page.querySelectorAll(".jump")];
  if (!buttons.length) return;
  finding = number % buttons.length;
  buttons.forEach((button, own) => button.classList.toggle("shown", own === finding));
  viewer.jump(JSON.parse(buttons[finding].dataset.at));
}

async function openNextUnread() {
  const { studies } = await call("GET", "/api/studies?view=unread");
  const next = studies.find((each) => each.id !== study.id && (each.analysis || each.problem));
  location.assign(next ? `/studies/${next.id}` : "/");
}

function review(label) {
  return change("PUT", "review", () => ({ label, analysis, note: byId("review").elements.note.value }));
}

page.addEventListener("click", async ({ target }) => {
  const button = target.closest("button");
  if (button?.matches(".jump")) showFinding([...page.querySelectorAll(".jump")].indexOf(button));
  else if (button?.matches(".calls *")) await review(button.value || null);
  else if (button?.matches("#unread")) await change("DELETE", "review");
  else if (button?.matches("#onward")) await openNextUnread();
  else if (button?.matches("[data-sign]")) {
    const answer = button.ariaPressed === "true" ? null : button.value === "true";
    await change("PUT", "signs", () => ({ ...study.signs, [button.dataset.sign]: answer }));
  }
});

page.addEventListener("change", ({ target }) => {
  if (target.name !== "tab") return;
  for (const tab of page.querySelectorAll("[data-tab]")) tab.hidden = tab.id !== target.value;
  page.querySelector(".panels").scrollTop = 0;
});

byId("review")?.addEventListener("submit", async (event) => {
  event.preventDefault();
  if (page.querySelector("#unread")) await review(study.reviewed_label);
  else toast("Choose a call to save the note with.");
});

onSubmit(byId("clinical"), async () => {
  const fields = [...page.querySelectorAll(".field")];
  const pairs = fields.map((field) => ["header", "value"].map((part) => field.querySelector(`[data-${part}]`).value));
  await change("PUT", "clinical", () => Object.fromEntries(pairs));
  page.querySelector(".panels").scrollTop = 0;
});

const keys = { ...viewer?.keys, f: () => showFinding(finding + 1), n: openNextUnread, w: () => location.assign("/") };
addEventListener("keydown", (event) => {
  const action = keys[event.key.toLowerCase()];
  if (!action || isTyping(event) || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  action();
});

// Images are never swapped under the reader's eyes: a new result is only announced.
every(2000, async () => {
  const now = await call("GET", path);
  const hasNewStatus = now.status !== page.dataset.status;
  page.dataset.status = now.status;
  if (!analysis && (hasNewStatus || now.analysis)) location.reload();
  else if (now.analysis !== analysis) byId("newer").hidden = false;
  else if (hasNewStatus || JSON.stringify(now.deliveries) !== JSON.stringify(study.deliveries)) {
    study = now;
    await redraw();
  }
});

await viewer?.load();
