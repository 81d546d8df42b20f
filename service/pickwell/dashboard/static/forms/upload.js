// Uploading a file of outcomes. It is imported only after a dry run has shown what that would do.

import { request, unanswered } from "../lib/api.js";
import { openDialog } from "../lib/dialog.js";
import { h } from "../lib/dom.js";
import { counted } from "../lib/format.js";
import { reload } from "../lib/live.js";
import { toast } from "../lib/toast.js";
import { named } from "../views/parts.js";
import { previewOf, refusalOf, unusedRows } from "../views/upload-preview.js";
import { input, select, tick } from "./fields.js";

const MOST_BYTES = 1_048_576;
const TOO_LARGE =
  "The dashboard takes files of up to 1 MB. Import a larger one with the command pickwell import FILE.";

// Each is asked only once the service has found a file that could be read either way.
const QUESTIONS = {
  date_order: [
    "The date 03/04/2026 is",
    ["day_first", "3 April (day first)"],
    ["month_first", "March 4 (month first)"],
  ],
  decimal_mark: [
    "The file writes one and a half as",
    ["point", "1.5 (decimal point)"],
    ["comma", "1,5 (decimal comma)"],
  ],
};

async function post(body, query, signal) {
  const response = await request("POST", `/outcomes?${query}`, { body, signal });
  return response.json().catch(unanswered);
}

function queryOf({ name, reward_name: rewardName }, values) {
  const metric = values.metric || (values.everywhere && rewardName);
  const options = {
    experiment: !(values.everywhere && metric) && name,
    metric,
    timezone: values.timezone,
    ...Object.fromEntries(Object.keys(QUESTIONS).map((option) => [option, values[option]])),
  };
  return new URLSearchParams(Object.entries(options).filter(([, value]) => value)).toString();
}

/** UTC comes first, as it does for `pickwell import`: one file must get the same times from both. */
function timeZones() {
  const own = Intl.DateTimeFormat().resolvedOptions().timeZone;
  const zones = new Set(["UTC", own, ...Intl.supportedValuesOf("timeZone")]);
  return [...zones].map((zone) => [zone, zone.replaceAll("_", " ")]);
}

/** A copy, so that what is imported is what was previewed, even if the file is saved again. */
async function copyOf(file) {
  if (file.size > MOST_BYTES) throw new Error(TOO_LARGE);
  return new Blob([await file.arrayBuffer()], { type: "text/csv" });
}

export function uploadOutcomes(experiment) {
  const zones = timeZones();
  const questions = new Set();
  let file, copy;
  // The latest dry run: its `copy` and `query`, and in time its `result` or `failure`.
  let preview = {};

  function choose(event, refresh) {
    if (!event.target.files.length) return;
    [file] = event.target.files;
    copy = copyOf(file);
    // An answer holds for one file: the next may write its dates the other way.
    questions.clear();
    // Emptied, the input also tells when the same file is chosen again, once it has been mended.
    event.target.value = "";
    refresh();
    refresh(); // Without the answers, which were still in the form the first time.
  }

  async function tryOut(query, { refresh, signal: closed }) {
    preview.stop?.abort();
    const run = (preview = { copy, query, stop: new AbortController() });
    const signal = AbortSignal.any([closed, run.stop.signal]);
    try {
      run.result = await post(await run.copy, `${query}&dry_run=true`, signal);
    } catch (error) {
      run.failure = error;
    }
    if (signal.aborted) return;
    for (const option of Object.keys(QUESTIONS)) {
      if (run.failure?.detail?.includes(option)) questions.add(option);
    }
    refresh();
  }

  function question(option) {
    const [label, ...answers] = QUESTIONS[option];
    return select(option, label, { options: [["", "Choose…"], ...answers] });
  }

  function outcome() {
    if (preview.failure) return refusalOf(preview.failure);
    return preview.result ? previewOf(preview.result) : h("p.hint", "Trying the file out…");
  }

  function fields(values, context) {
    const query = queryOf(experiment, values);
    if (copy && (preview.copy !== copy || preview.query !== query)) tryOut(query, context);
    const { reward_name: rewardName, metrics } = experiment;
    return [
      input("file", "CSV file", {
        type: "file",
        accept: ".csv,.tsv,.txt,text/csv",
        onchange: (event) => choose(event, context.refresh),
        unit: h("span.file-name", file && named(file.name)),
        hint: [
          [
            "It needs the column ",
            h("code", "subject"),
            ", which is the visitor's id. It may have ",
          ],
          ["metric", "value", "occurred_at", "id"].map((column) => [h("code", column), ", "]),
          [
            "and ",
            h("code", "experiment"),
            ". Each row goes to its visitor's latest decision by then.",
          ],
        ],
      }),
      h(
        "div.row",
        select("metric", "A row that names no metric is", {
          options: [
            ["", rewardName ? `${rewardName} (the reward)` : "The reward"],
            ...metrics.map(({ name }) => [name, name]),
          ],
        }),
        select("timezone", "A time with no zone is in", { options: zones }),
      ),
      (values.metric || rewardName) &&
        tick("everywhere", "Also credit other experiments that have the same outcome"),
      h("div.fields", { key: "preview", "aria-live": "polite" }, copy && outcome()),
      [...questions].map(question),
    ];
  }

  async function submit(_, { signal }) {
    const again = "Some rows may be in already. Importing the same file again counts none twice.";
    let result;
    try {
      result = await post(await preview.copy, preview.query, signal);
    } catch (error) {
      if (signal.aborted) toast(`Stopped. ${again}`);
      throw error.status < 500 ? error : new Error(`${error.message} ${again}`);
    } finally {
      reload();
    }
    const unused = unusedRows(result);
    const rest = unused ? `, and ${counted(unused, "row")} did not count` : "";
    toast(`Imported ${counted(result.applied, "outcome")}${rest}.`);
  }

  openDialog({
    title: "Upload outcomes",
    action: "Import",
    fields,
    submit,
    // A late row is not counted, but it is logged.
    isWaiting: () => !(preview.result?.applied || preview.result?.late),
  });
}
