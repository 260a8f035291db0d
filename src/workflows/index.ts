export { gitlabConversation } from "./conversation.js";
export { duoEvaluation } from "./evaluation.js";
export { gitlabEvents } from "./events.js";
export { duoNotification } from "./notification.js";
export { duoSession } from "./session.js";
export { duetSweep } from "./sweep.js";
