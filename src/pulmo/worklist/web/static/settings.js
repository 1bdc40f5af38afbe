import { call, onSubmit, redraw, toast } from "./api.js";

function submitTo(id, method, path, then) {
  const form = document.getElementById(id);
  onSubmit(form, async (fields) => {
    then(await call(method, path, fields));
    form.reset();
    await redraw();
  });
}

submitTo("password", "PUT", "/api/password", () => toast("The password is changed, and your other sessions are ended."));
submitTo("account", "POST", "/api/accounts", () => toast("The account is added."));
submitTo("token", "POST", "/api/tokens", ({ token }) => {
  document.querySelector("#secret code").textContent = token;
  document.getElementById("secret").hidden = false;
});
