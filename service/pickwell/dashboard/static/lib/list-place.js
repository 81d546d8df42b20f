// Where the list of experiments was left, so that coming back to it loses nothing.

let place = { address: "#/", scroll: 0 };

export const listAddress = () => place.address;

export function rememberPlace() {
  place = { address: location.hash || "#/", scroll: scrollY };
}

/** How far down to open the list at the present address: where it was left, or at its top. */
export function resumePlace() {
  const address = location.hash || "#/";
  const scroll = place.address === address ? place.scroll : 0;
  place = { address, scroll: 0 };
  return scroll;
}
