// Switching to the policy that aims to name a winner soonest.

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
        "leader and its closest rivals. That aims at an early proof, and earns less until you ",
        "conclude. Against an even split, it saves time only where some arms are clearly behind.",
      ),
      h("p", "What was learned is kept, and you can switch back in the settings."),
    ],
    async change(send) {
      await send("PATCH", pathOf(name), { policy: "prove" });
      return `The policy is “${policyName("prove")}”. Conclude once it names a winner.`;
    },
  });
