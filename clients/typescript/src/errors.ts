// The error that a call rejects with, and the one that a fetcher may throw.

import { BinaryReader, WireType } from "@bufbuild/protobuf/wire";
import { type ServiceError, status } from "@grpc/grpc-js";

import { Duration } from "./gen/google/protobuf/duration.js";

/** A call failed. An engine's failure is not one of these: it is a status in the answer. */
export class SearchAggregatorError extends Error {
  override name = "SearchAggregatorError";
  /** The server's reason, such as "INVALID_FIELD". Absent if the error is the connection's. */
  reason?: string;
  /** What goes with the reason, such as "field", or "limit" and "maximum". */
  metadata: Record<string, string> = {};
  /** The seconds until a quota allows the call again. */
  retryAfter?: number;

  constructor(
    /** The name of the gRPC status, such as "INVALID_ARGUMENT". */
    readonly code: keyof typeof status,
    message: string,
  ) {
    super(`${code}: ${message}`);
  }
}

/** Throw this in a fetcher to say why its engine failed, and for how many seconds to rest it. */
export class EngineError extends Error {
  override name = "EngineError";

  constructor(
    message: string,
    readonly retryAfter?: number,
  ) {
    super(message);
  }
}

/** Reads google.rpc.Status by its field numbers, which spares a dependency for three small messages. */
export function fromServiceError(source: ServiceError): SearchAggregatorError {
  const error = new SearchAggregatorError(status[source.code] as keyof typeof status, source.details);
  const [encoded] = source.metadata.get("grpc-status-details-bin");
  if (!(encoded instanceof Uint8Array)) return error;
  for (const detail of fields(encoded, 3)) {
    const [value = new Uint8Array()] = fields(detail, 2);
    const type = text(detail, 1);
    if (type.endsWith("/google.rpc.ErrorInfo")) {
      error.reason = text(value, 1);
      for (const entry of fields(value, 3)) error.metadata[text(entry, 1)] = text(entry, 2);
    } else if (type.endsWith("/google.rpc.RetryInfo")) {
      const { seconds, nanos } = Duration.decode(fields(value, 1)[0] ?? new Uint8Array());
      error.retryAfter = seconds + nanos / 1e9;
    }
  }
  return error;
}

function fields(message: Uint8Array, wanted: number): Uint8Array[] {
  const reader = new BinaryReader(message);
  const found = [];
  while (reader.pos < reader.len) {
    const [number, type] = reader.tag();
    if (number === wanted && type === WireType.LengthDelimited) found.push(reader.bytes());
    else reader.skip(type);
  }
  return found;
}

function text(message: Uint8Array, number: number): string {
  return new TextDecoder().decode(fields(message, number)[0]);
}
