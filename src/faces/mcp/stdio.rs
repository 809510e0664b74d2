//! MCP on standard input and output. rmcp's own transport parses a line before anything can size
//! it up, so lines are read here.

use std::{
    io::{self, BufRead, Read, Write},
    sync::Arc,
};

use futures_util::{FutureExt, future::BoxFuture};
use rmcp::{
    RoleServer, ServiceExt,
    model::{ClientJsonRpcMessage, ErrorData, GetExtensions, ServerJsonRpcMessage},
    service::ServerInitializeError,
    transport::Transport,
};
use tokio::sync::{Mutex, mpsc};

use super::{
    backlog::Backlog,
    refusal::{id_of, refusal},
    tools::Tools,
};
use crate::{
    ground::{Limits, json_text},
    service::Service,
};

/// What a request or a reply costs besides its own text.
const MESSAGE_BYTES: usize = 32 << 10;
/// Reading stops at a backlog of this much, or of a quarter of `held_bytes` if that is less.
const BACKLOG_BYTES: usize = 32 << 20;

/// Serves until the input ends or `stop` completes, and then answers the calls in progress.
pub async fn serve_stdio(
    service: Arc<Service>,
    tools: &[String],
    stop: impl Future<Output = ()> + Send + 'static,
) -> anyhow::Result<()> {
    let tools = Tools::new(Arc::clone(&service), tools).map_err(anyhow::Error::msg)?;
    let (sender, messages) = mpsc::channel(1);
    let limits = service.limits.clone();
    let backlog = Backlog::new(BACKLOG_BYTES.min(limits.held_bytes().maximum as usize / 4));
    let readers_backlog = Arc::clone(&backlog);
    // A plain thread, since the runtime would wait at exit for one of its own that is reading.
    std::thread::spawn(move || {
        if let Err(error) = read_messages(&limits, &readers_backlog, &sender) {
            tracing::error!(%error, "cannot use standard input and output");
        }
    });
    match tools.serve(Stdio { service, messages, backlog, writing: Arc::default(), stop: Box::pin(stop.fuse()) }).await
    {
        Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
        started => Ok(started?.waiting().await.map(drop)?),
    }
}

struct Stdio {
    service: Arc<Service>,
    messages: mpsc::Receiver<ClientJsonRpcMessage>,
    backlog: Arc<Backlog>,
    /// Replies queue here, so that a host that does not read costs one thread and no more.
    writing: Arc<Mutex<()>>,
    stop: BoxFuture<'static, ()>,
}

impl Transport<RoleServer> for Stdio {
    type Error = io::Error;

    fn send(&mut self, message: ServerJsonRpcMessage) -> impl Future<Output = io::Result<()>> + Send + 'static {
        let (line, writing) = (line_of(&message), Arc::clone(&self.writing));
        let share = self.backlog.add(MESSAGE_BYTES + line.as_ref().map_or(0, Vec::capacity));
        async move {
            let (line, _share, _turn) = (line?, share, writing.lock().await);
            tokio::task::spawn_blocking(move || io::stdout().lock().write_all(&line)).await?
        }
    }

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        let message = tokio::select! {
            message = self.messages.recv() => message,
            () = &mut self.stop => None,
        };
        if message.is_none() {
            self.service.stop_waiting();
        }
        message
    }

    async fn close(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn line_of(message: &ServerJsonRpcMessage) -> io::Result<Vec<u8>> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    Ok(line)
}

fn write(message: &ServerJsonRpcMessage) -> io::Result<()> {
    io::stdout().lock().write_all(&line_of(message)?)
}

fn read_messages(
    limits: &Limits,
    backlog: &Arc<Backlog>,
    messages: &mpsc::Sender<ClientJsonRpcMessage>,
) -> io::Result<()> {
    let mut input = io::stdin().lock();
    while !input.fill_buf()?.is_empty() {
        backlog.wait_for_room();
        let mut line = Line { input: &mut input, has_ended: false };
        let mut start = Vec::new();
        line.by_ref().take(limits.largest_message() as u64 + 1).read_to_end(&mut start)?;
        let text = String::from_utf8_lossy(&start);
        let text = text.trim_start_matches('\u{FEFF}').trim();
        match limits.message_bytes().check(start.len()).and_then(|()| json_text::checked(text, limits)) {
            Ok(text) if text.is_empty() => {}
            Ok(text) => match serde_json::from_str(&text) {
                Ok(mut message) => {
                    if let ClientJsonRpcMessage::Request(call) = &mut message {
                        // The share goes with the request, and ends when its handler does.
                        let share = backlog.add(MESSAGE_BYTES + json_text::parsed_size(&start, limits));
                        call.request.extensions_mut().insert(Arc::new(share));
                    }
                    drop(messages.blocking_send(message));
                }
                Err(error) => {
                    let cause = format!("not a JSON-RPC message: {error}");
                    let error = if error.is_data() {
                        ErrorData::invalid_request(cause, None)
                    } else {
                        ErrorData::parse_error(cause, None)
                    };
                    write(&ServerJsonRpcMessage::error(error, id_of(text.as_bytes())))?;
                }
            },
            Err(error) => {
                write(&refusal(&error, id_of(start.chain(io::BufReader::new(&mut line)))))?;
                io::copy(&mut line, &mut io::sink())?;
            }
        }
    }
    Ok(())
}

/// Reads up to the end of the line, and consumes the line break.
struct Line<R> {
    input: R,
    has_ended: bool,
}

impl<R: BufRead> Read for Line<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.has_ended {
            return Ok(0);
        }
        let ready = self.input.fill_buf()?;
        let end = memchr::memchr(b'\n', ready);
        let count = (&ready[..end.unwrap_or(ready.len())]).read(buffer)?;
        self.has_ended = end == Some(count);
        self.input.consume(count + usize::from(self.has_ended));
        Ok(count)
    }
}
