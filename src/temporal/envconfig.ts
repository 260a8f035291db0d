// This package has no release of the SDK's version, and would install a second `@temporalio/common` with its protobufs.
// It is therefore used only as the bundle that the build makes of this module. Import that as `#envconfig`.
export { loadClientConnectConfig } from "@temporalio/envconfig";
