import { call, onSubmit } from "./api.js";

const form = document.getElementById("login");
const query = new URLSearchParams(location.search);

onSubmit(form, async (fields) => {
  await call("POST", form.dataset.path, { ...fields, token: query.get("token") });
  location.replace(query.get("next")?.match(/^\/(studies\/\d+|settings|docs)$/)?.[0] ?? "/");
});
