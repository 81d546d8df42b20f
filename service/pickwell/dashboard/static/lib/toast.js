// Short notes of what happened.

const TOAST_MS = 6000;

export function toast(text, kind = "") {
  const note = Object.assign(document.createElement("p"), { textContent: text, className: kind });
  document.querySelector(".toasts").append(note);
  setTimeout(() => note.remove(), TOAST_MS);
}
