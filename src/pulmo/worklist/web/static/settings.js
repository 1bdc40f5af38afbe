import { call, onSubmit, redraw, toast } from "./api.js";

function sends(id, method, path, then) {
  const form = document.getElementById(id);
  onSubmit(form, async (fields) => {
    then(await call(method, path, fields));
    form.reset();
    await redraw();
  });
}

sends("password", "PUT", "/api/password", () => toast("The password is changed, and your other sessions are ended."));
sends("account", "POST", "/api/accounts", () => toast("The account is added."));
sends("token", "POST", "/api/tokens", ({ token }) => {
  document.querySelector("#secret code").textContent = token;
  document.getElementById("secret").hidden = false;
});
