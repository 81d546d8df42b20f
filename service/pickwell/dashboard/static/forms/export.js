// Saving the log or the report as a file.

import { pathOf, request } from "../lib/api.js";
import { openDialog } from "../lib/dialog.js";
import { counted } from "../lib/format.js";
import { radios } from "./fields.js";

const FORMATS = [
  ["csv", "Every decision, as CSV", "For a spreadsheet."],
  ["jsonl", "Every decision, as JSON Lines", "For a script or a data warehouse."],
  ["json", "The report, as JSON", "The figures on this page."],
];
const DOWNLOAD_START_MS = 60_000;

function brokenOff() {
  throw new Error("The download broke off, so nothing was saved.");
}

/** The file, and how many acknowledged events it lacks: null where the service cannot tell. */
async function fetchFile(name, format, signal) {
  const isReport = format === "json";
  const path = isReport ? pathOf(name, "regret") : `${pathOf(name, "decisions")}?format=${format}`;
  const response = await request("GET", path, { signal });
  const file = await response.blob().catch(brokenOff);
  if (isReport) return { file, behind: JSON.parse(await file.text()).events_behind };
  const header = response.headers.get("pickwell-events-behind");
  return { file, behind: header === "unknown" ? null : Number(header) };
}

export function saveFile(file, name) {
  const href = URL.createObjectURL(file);
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), DOWNLOAD_START_MS);
}

// A plain link cannot carry the key, so the file is fetched first.
async function save(name, format, signal) {
  const { file, behind } = await fetchFile(name, format, signal);
  signal.throwIfAborted();
  saveFile(file, `${name}.${format}`);
  if (behind === 0) return;
  const cause = behind ? `the log is ${counted(behind, "event")} behind` : "Redis is away";
  const message = `Saved, but it may lack the latest events: ${cause}. Download it again later.`;
  throw Object.assign(new Error(message), { tone: "warning" });
}

export const exportLog = ({ name }) =>
  openDialog({
    title: "Export",
    action: "Download",
    fields: () => radios("format", "What to save", FORMATS),
    submit: ({ format }, { signal }) => save(name, format, signal),
  });
