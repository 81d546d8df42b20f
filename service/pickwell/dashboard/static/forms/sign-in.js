// Signing in with a key.

import { get, storeKey } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { mountForm } from "../lib/form.js";
import { input, tick } from "./fields.js";

export const mayLook = ({ role }) => role === "admin" || role === "reader";

/** `refusal` tells why the stored key no longer works, if there is one. */
export function signInPage(refusal, signedIn) {
  async function submit({ key: typed, lasting }) {
    const key = typed.trim().replace(/^Bearer\s+/i, "");
    if (!/^[!-~]+$/.test(key))
      throw new Error("That is not a key: a key has no spaces or accents.");
    const me = await get("/me", { key });
    if (!mayLook(me))
      throw new Error(`This key's role is ${me.role}. The dashboard needs admin or reader.`);
    storeKey(key, { lasting: Boolean(lasting) });
    signedIn();
  }

  const hint = [
    "Make one with ",
    h("code", "pickwell keys create NAME --role admin"),
    ". A reader key can only look.",
  ];
  const fields = () => [
    refusal && h("p.notice.warning", refusal.message),
    input("key", "API key", {
      type: "password",
      required: true,
      autocomplete: "current-password",
      hint,
    }),
    tick("lasting", "Stay signed in on this device"),
  ];

  function draw(element) {
    if (element.firstChild) return;
    mountForm(element, { title: "Sign in", action: "Sign in", fields, submit });
    element.querySelector("input").focus();
  }
  return h("section.card.sign-in", { draw });
}
