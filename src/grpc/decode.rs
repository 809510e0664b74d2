//! Reads a call's messages within the limits. Two bytes on the wire can be a result of 150 in
//! memory, so a message is counted through before any of it is built.

use std::{marker::PhantomData, sync::Arc};

use bytes::Buf;
use futures_util::{Stream, StreamExt, TryStreamExt};
use http_body_util::{BodyStream, StreamBody};
use hyper::body::Incoming;
use prost::{
    DecodeError, Message,
    encoding::{self, WireType},
};
use tonic::{
    Code, Status, Streaming,
    codec::{CompressionEncoding, DecodeBuf, Decoder},
};

use super::pb;
use crate::{
    service::Service,
    types::{Charge, Error},
};

const SMALL_MESSAGE_BYTES: usize = 16 << 10;

/// The fields of a message that are messages with repeated fields of their own.
pub struct Layout {
    nested: &'static [(u32, Layout)],
    is_result: bool,
}

const fn holding(nested: &'static [(u32, Layout)]) -> Layout {
    Layout { nested, is_result: false }
}

const RESULT: Layout = Layout { nested: &[], is_result: true };
const PART: Layout = holding(&[(1, holding(&[(9, holding(&[]))])), (2, holding(&[(2, RESULT)]))]);

pub trait Inbound: Message + Default + Send + 'static {
    const LAYOUT: Layout = holding(&[]);
}

impl Inbound for pb::DetectModeRequest {}

impl Inbound for pb::CacheInfoRequest {}

impl Inbound for pb::AggregateRequest {
    const LAYOUT: Layout = PART;
}

impl Inbound for pb::AggregateLiveRequest {
    const LAYOUT: Layout = PART;
}

impl Inbound for pb::QuickSearchRequest {
    const LAYOUT: Layout = holding(&[(3, RESULT)]);
}

#[derive(Default)]
struct Census {
    values: usize,
    results: usize,
}

impl Census {
    fn count(&mut self, mut message: &[u8], layout: &Layout) -> Result<(), DecodeError> {
        self.results += usize::from(layout.is_result);
        while !message.is_empty() {
            self.values += 1;
            let (tag, wire_type) = encoding::decode_key(&mut message)?;
            let mut field = message;
            encoding::skip_field(wire_type, tag, &mut message, Default::default())?;
            if let Some((_, inner)) =
                layout.nested.iter().find(|(nested, _)| *nested == tag && wire_type == WireType::LengthDelimited)
            {
                encoding::decode_varint(&mut field)?;
                self.count(&field[..field.len() - message.len()], inner)?;
            }
        }
        Ok(())
    }
}

struct Bounded<T> {
    service: Arc<Service>,
    call_bytes: usize,
    /// For what was inflated; the bytes on the wire are charged as they come.
    inflated: Option<Charge>,
    message: PhantomData<T>,
}

impl<T: Inbound> Decoder for Bounded<T> {
    type Item = T;
    type Error = Status;

    fn decode(&mut self, buffer: &mut DecodeBuf<'_>) -> Result<Option<T>, Status> {
        let malformed = |error: DecodeError| Error::invalid("message", error.to_string());
        let (limits, size) = (&self.service.limits, buffer.remaining());
        self.call_bytes += size;
        limits.call_bytes().check(self.call_bytes)?;
        self.inflated.iter_mut().try_for_each(|charge| charge.grow(size))?;
        // Every value takes two bytes or more, so a small message cannot hold many.
        if size > SMALL_MESSAGE_BYTES || limits.message_values().check(size / 2).is_err() {
            let mut census = Census::default();
            census.count(buffer.chunk(), &T::LAYOUT).map_err(malformed)?;
            limits.results_per_engine().check(census.results)?;
            limits.message_values().check(census.values)?;
        }
        let message = T::decode(buffer.chunk()).map_err(malformed)?;
        buffer.advance(size);
        Ok(Some(message))
    }
}

pub fn messages<T: Inbound>(
    service: &Arc<Service>,
    body: Incoming,
    encoding: Option<CompressionEncoding>,
) -> impl Stream<Item = Result<T, Status>> + Unpin + use<T> {
    let mut received = service.memory.account();
    let frames = BodyStream::new(body).map(move |frame| {
        // tonic would take CANCELLED for a clean end.
        let frame = frame.map_err(|_| Status::aborted(""))?;
        received.grow(frame.data_ref().map_or(0, |data| data.len()))?;
        Ok::<_, Status>(frame)
    });
    let inflated = encoding.map(|_| service.memory.account());
    let decoder = Bounded { service: Arc::clone(service), call_bytes: 0, inflated, message: PhantomData };
    let too_large = service.limits.message_bytes();
    let messages =
        Streaming::new_request(decoder, StreamBody::new(frames), encoding, Some(service.limits.largest_message()));
    // Our own refusals have details; the others are tonic's.
    messages.map_err(move |status| match status.code() {
        _ if !status.details().is_empty() => status,
        Code::Aborted => Status::cancelled("the caller went away"),
        Code::OutOfRange | Code::ResourceExhausted => Error::Exceeded(too_large).into(),
        _ => Error::invalid("message", status.message()).into(),
    })
}
