// This package has no release of the SDK's version, and would install a second `@temporalio/common` with its protobufs.
// The build therefore replaces this module with a bundle of the package, which uses the SDK's own copy.
export { loadClientConnectConfig } from "@temporalio/envconfig";
