// Between moments and what the viewer's clock reads, written as a datetime-local input has it.

const MINUTE_MS = 60_000;
const DAY_MS = 86_400_000;

export const timeZone = () => new Intl.DateTimeFormat().resolvedOptions().timeZone;

const offsetAt = (ms) => new Date(ms).getTimezoneOffset() * MINUTE_MS;

/** Such as "2027-03-01T09:00". */
export function clockReading(time) {
  const ms = new Date(time).getTime();
  return new Date(ms - offsetAt(ms)).toISOString().slice(0, 16);
}

/**
 * The moments at which the clock reads so, earliest first. There are none in the hour that
 * daylight saving skips, and two in the hour that it repeats.
 */
export function momentsAt(reading) {
  const asUtc = Date.parse(`${reading}Z`);
  if (Number.isNaN(asUtc)) return [];
  const offsets = new Set([offsetAt(asUtc - DAY_MS), offsetAt(asUtc + DAY_MS)]);
  return [...offsets]
    .map((offset) => new Date(asUtc + offset))
    .filter((moment) => clockReading(moment) === reading);
}
