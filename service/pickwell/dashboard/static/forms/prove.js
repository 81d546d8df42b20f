// Switching to the policy that names a winner soonest.

import { pathOf } from "../lib/api.js";
import { openChangeDialog } from "../lib/dialog.js";
import { h } from "../lib/dom.js";
import { policyName } from "../lib/words.js";

export const switchToProve = ({ name, policy }) =>
  openChangeDialog({
    title: "Get proof sooner",
    action: "Switch policy",
    fields: () => [
      h(
        "p",
        ["This changes the policy from ", h("strong", policyName(policy.type))],
        [" to ", h("strong", policyName("prove")), ", which shares the traffic between the "],
        "leader and its closest rivals. That names a winner soonest, and earns less until you ",
        "conclude.",
      ),
      h("p", "What was learned is kept, and you can switch back in the settings."),
    ],
    async change(send) {
      await send("PATCH", pathOf(name), { policy: "prove" });
      return `The policy is “${policyName("prove")}”. Conclude once it names a winner.`;
    },
  });
