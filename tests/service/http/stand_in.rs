//! A server whose engines are stand-ins on loopback: Brave answers, and Tavily always fails.

use std::{
    collections::BTreeMap,
    convert::Infallible,
    sync::{Arc, Mutex},
};

use hyper::{body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use serde_json::json;
use tokio::net::TcpListener;

use crate::support::Served;

pub const SNIPPET: &str = "Tokio is a runtime for Rust. Sign up for our newsletter.";

type Parameters = BTreeMap<String, String>;

pub struct Searching {
    pub server: Served,
    asked: Arc<Mutex<Vec<Parameters>>>,
}

impl Searching {
    pub async fn start(variables: &[(&str, &str)]) -> Self {
        let (listener, asked) = (TcpListener::bind("127.0.0.1:0").await.unwrap(), Arc::<Mutex<Vec<_>>>::default());
        let base_url = format!("http://{}", listener.local_addr().unwrap());
        let noted = Arc::clone(&asked);
        tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                let noted = Arc::clone(&noted);
                let service =
                    service_fn(move |request| std::future::ready(Ok::<_, Infallible>(answer(&request, &noted))));
                tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(stream), service));
            }
        });
        let engines = [
            ("SEARCH_AGGREGATOR_FETCH", "true"),
            ("BRAVE_API_KEY", "made-up-key"),
            ("BRAVE_BASE_URL", base_url.as_str()),
            ("TAVILY_API_KEY", "made-up-key"),
            ("TAVILY_BASE_URL", base_url.as_str()),
        ];
        Self { server: Served::start(&[&engines[..], variables].concat()).await, asked }
    }

    /// The parameters of each request that Brave has had.
    pub fn asked(&self) -> Vec<Parameters> {
        self.asked.lock().unwrap().clone()
    }
}

fn answer(request: &http::Request<Incoming>, asked: &Mutex<Vec<Parameters>>) -> http::Response<String> {
    let Some(query) = request.uri().query() else {
        return http::Response::builder().status(500).body(String::new()).unwrap();
    };
    asked.lock().unwrap().push(url::form_urlencoded::parse(query.as_bytes()).into_owned().collect());
    let page =
        |at| json!({ "url": format!("https://site{at}.org/"), "title": format!("Page {at}"), "description": SNIPPET });
    let reply = json!({ "type": "search", "web": { "results": (0..15).map(page).collect::<Vec<_>>() } });
    http::Response::new(reply.to_string())
}
