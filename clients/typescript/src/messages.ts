// The service's protobuf types.

export * from "./gen/search_aggregator/v1/search_aggregator.js";
