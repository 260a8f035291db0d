/** The tool that a supervisor is given. No toolset names it. */
export const DELEGATE_TOOL = "delegate_task";
