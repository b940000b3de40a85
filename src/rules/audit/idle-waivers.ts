export { idleWaiverFindings } from "../waivers.ts";
