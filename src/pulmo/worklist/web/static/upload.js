// Adds studies from the file dialog, or from files and folders dropped on the page.

import { UNREACHABLE, csrf, toast } from "./api.js";

export function acceptUploads(onAdded) {
  const dialog = document.getElementById("upload");
  const dropOverlay = document.getElementById("drop");
  const hasFiles = (event) => event.dataTransfer.types.includes("Files");

  async function add(files) {
    const form = dialog.querySelector("form");
    const patientId = dialog.open ? form.elements.patient_id.value.trim() : "";
    dialog.close();
    form.reset();
    const { studies, skipped } = await send(files, patientId);
    const added = studies.filter((study) => study.is_new).length;
    const known = studies.length - added;
    if (added) toast(`${added} ${added > 1 ? "studies" : "study"} added.`);
    if (known) toast(`${known} ${known > 1 ? "studies were" : "study was"} here already.`);
    if (skipped.length) toast(`${skipped.length} left out, such as ${skipped[0].name}: ${skipped[0].reason}.`, { isPersistent: true });
    onAdded();
  }

  document.getElementById("add").onclick = () => dialog.showModal();
  for (const input of dialog.querySelectorAll("[type=file]")) {
    input.onchange = () => add([...input.files].map((file) => [file, file.webkitRelativePath || file.name]));
  }
  document.ondragenter = document.ondragover = (event) => {
    if (!hasFiles(event)) return;
    event.preventDefault();
    dropOverlay.hidden = false;
  };
  addEventListener("dragleave", (event) => (dropOverlay.hidden ||= !event.relatedTarget));
  addEventListener("drop", async (event) => {
    if (!hasFiles(event)) return;
    event.preventDefault();
    dropOverlay.hidden = true;
    const entries = [...event.dataTransfer.items].map((item) => item.webkitGetAsEntry()).filter(Boolean);
    await add((await Promise.all(entries.map(filesOf))).flat());
  });
}

async function filesOf(entry) {
  if (entry.isFile) return [[await new Promise((...ends) => entry.file(...ends)), entry.fullPath.slice(1)]];
  const reader = entry.createReader();
  const children = [];
  // A browser lists a folder a hundred entries at a time.
  for (let some; (some = await new Promise((...ends) => reader.readEntries(...ends))).length; ) children.push(...some);
  return (await Promise.all(children.map(filesOf))).flat();
}

/** Through XMLHttpRequest, since fetch doesn't tell an upload's progress. */
function send(files, patientId) {
  const body = new FormData();
  for (const [file, path] of files) body.append("files", file, path);
  const progress = toast("Uploading", { isPersistent: true });
  const request = new XMLHttpRequest();
  const warn = (event) => event.preventDefault();
  addEventListener("beforeunload", warn);
  request.open("POST", `/api/studies?${new URLSearchParams(patientId ? { patient_id: patientId } : {})}`);
  request.setRequestHeader("X-CSRF-Token", csrf);
  request.responseType = "json";
  request.upload.onprogress = ({ loaded, total }) => (progress.textContent = `Uploading, ${Math.round((100 * loaded) / total)}%`);
  return new Promise((resolve, reject) => {
    request.onloadend = () => {
      progress.remove();
      removeEventListener("beforeunload", warn);
      if (request.status === 202) resolve(request.response);
      else reject(new Error(request.response?.detail ?? `${UNREACHABLE} Send the study again.`));
    };
    request.send(body);
  });
}
