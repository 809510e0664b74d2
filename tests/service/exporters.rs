//! What the environment sets up: OTLP export as its standard has it, TLS for export and for the
//! probe, and variables that are empty.

use std::sync::Arc;

use rcgen::{BasicConstraints, CertificateParams, IsCa, KeyPair};
use rustls::{
    RootCertStore, ServerConfig,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    server::WebPkiClientVerifier,
};
use serde_json::Value;
use tempfile::TempDir;
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;

use crate::support::*;

const PROTOCOLS: [&str; 2] = ["grpc", "http/protobuf"];

/// Serves one call and stops, which exports everything. Gives the warnings that were logged.
async fn serve_one_call(endpoint: &str, variables: &[(&str, &str)]) -> Vec<Value> {
    let server = Served::start(&[&[("OTEL_EXPORTER_OTLP_ENDPOINT", endpoint)], variables].concat()).await;
    server.client().detect("q").await.unwrap();
    server.terminate().await.into_iter().filter(|line| line["level"] == "WARN").collect()
}

/// Whether spans came, and whether metrics did.
fn received(collector: &Collector) -> (bool, bool) {
    (!collector.spans().is_empty(), !collector.metric_names().is_empty())
}

fn mentions(lines: &[Value], text: &str) -> bool {
    lines.iter().any(|line| line["message"].as_str().is_some_and(|message| message.contains(text)))
}

#[tokio::test]
async fn the_service_is_named_as_the_standard_says() {
    for (name, attributes, expected) in [
        ("", "", r#"service_name="search-aggregator""#),
        ("", "k8s.service.name=front", r#"service_name="search-aggregator""#),
        ("", "service.name=Our%20search", r#"service_name="Our search""#),
        ("Named", "service.name=other", r#"service_name="Named""#),
        ("", "team=a%2Cb%3D%E4%B8%AD, share=100%", r#"team="a,b=中""#),
    ] {
        let server = Served::start(&[("OTEL_SERVICE_NAME", name), ("OTEL_RESOURCE_ATTRIBUTES", attributes)]).await;
        server.client().detect("q").await.unwrap();
        let (_, metrics) = get(server.http, "/metrics").await;
        let resource = metrics.lines().find(|line| line.starts_with("target_info")).unwrap();
        assert!(resource.replace('{', ",").contains(&format!(",{expected}")), "{resource}");
    }
}

#[tokio::test]
async fn an_unknown_protocol_is_ignored_with_a_warning() {
    for (spoken, general, for_traces) in [("http/protobuf", "pigeon", ""), ("grpc", "GRPC", "pigeon")] {
        let (collector, endpoint) = Collector::start(spoken).await;
        let variables = [("OTEL_EXPORTER_OTLP_PROTOCOL", general), ("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL", for_traces)];
        let warnings = serve_one_call(&endpoint, &variables).await;
        assert!(mentions(&warnings, "pigeon"), "{warnings:?}");
        assert_eq!(received(&collector), (true, true));
    }
}

#[tokio::test]
async fn nothing_is_pushed_for_a_signal_that_names_only_other_exporters() {
    for (traces, metrics, expected, warns) in [
        ("", "prometheus", (true, false), false),
        ("console", "", (false, true), true),
        ("console, OTLP", "prometheus,otlp", (true, true), true),
    ] {
        let (collector, endpoint) = Collector::start("http/protobuf").await;
        let warnings =
            serve_one_call(&endpoint, &[("OTEL_TRACES_EXPORTER", traces), ("OTEL_METRICS_EXPORTER", metrics)]).await;
        assert_eq!((received(&collector), mentions(&warnings, "no exporter")), (expected, warns), "{warnings:?}");
    }
}

/// A self-signed certificate and its key, as files.
struct SelfSigned {
    certificate: String,
    key: String,
    _folder: TempDir,
}

impl SelfSigned {
    fn new(parameters: &CertificateParams) -> Self {
        let (folder, key) = (tempfile::tempdir().unwrap(), KeyPair::generate().unwrap());
        Self {
            certificate: write_file(&folder, "certificate", parameters.self_signed(&key).unwrap().pem()),
            key: write_file(&folder, "key", key.serialize_pem()),
            _folder: folder,
        }
    }

    fn for_loopback() -> Self {
        Self::new(&CertificateParams::new(["127.0.0.1".into()]).unwrap())
    }

    fn der(&self) -> CertificateDer<'static> {
        CertificateDer::from_pem_file(&self.certificate).unwrap()
    }
}

/// A collector behind TLS, which demands the `client` certificate if there is one.
async fn collector_with_tls(protocol: &str, own: &SelfSigned, client: Option<&SelfSigned>) -> (Collector, String) {
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let verifier = client.map_or_else(WebPkiClientVerifier::no_client_auth, |client| {
        let mut roots = RootCertStore::empty();
        roots.add(client.der()).unwrap();
        WebPkiClientVerifier::builder_with_provider(roots.into(), Arc::clone(&provider)).build().unwrap()
    });
    let mut config = ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_client_cert_verifier(verifier)
        .with_single_cert(vec![own.der()], PrivateKeyDer::from_pem_file(&own.key).unwrap())
        .unwrap();
    config.alpn_protocols = vec![if protocol == "grpc" { "h2" } else { "http/1.1" }.into()];
    let acceptor = TlsAcceptor::from(Arc::new(config));

    let (collector, plain_endpoint) = Collector::start(protocol).await;
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let endpoint = format!("https://{}", listener.local_addr().unwrap());
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            let Ok(mut outside) = acceptor.accept(stream).await else { continue };
            let mut inside = TcpStream::connect(plain_endpoint.trim_start_matches("http://")).await.unwrap();
            tokio::spawn(async move { tokio::io::copy_bidirectional(&mut outside, &mut inside).await });
        }
    });
    (collector, endpoint)
}

#[tokio::test]
async fn export_over_tls_reaches_only_a_collector_that_is_trusted() {
    let (own, other) = (SelfSigned::for_loopback(), SelfSigned::for_loopback());
    let try_with = async |protocol, variable, trusted: &SelfSigned| {
        let (collector, endpoint) = collector_with_tls(protocol, &own, None).await;
        serve_one_call(&endpoint, &[("OTEL_EXPORTER_OTLP_PROTOCOL", protocol), (variable, &trusted.certificate)]).await;
        received(&collector)
    };
    for protocol in PROTOCOLS {
        for variable in ["OTEL_EXPORTER_OTLP_CERTIFICATE", "SSL_CERT_FILE"] {
            let outcomes = tokio::join!(try_with(protocol, variable, &own), try_with(protocol, variable, &other));
            assert_eq!(outcomes, ((true, true), (false, false)), "{protocol} {variable}");
        }
    }
}

#[tokio::test]
async fn a_client_certificate_is_shown_for_the_signal_that_has_one() {
    let (own, client) = (SelfSigned::for_loopback(), SelfSigned::for_loopback());
    for protocol in PROTOCOLS {
        let (collector, endpoint) = collector_with_tls(protocol, &own, Some(&client)).await;
        let variables = [
            ("OTEL_EXPORTER_OTLP_PROTOCOL", protocol),
            ("OTEL_EXPORTER_OTLP_CERTIFICATE", &own.certificate),
            ("OTEL_EXPORTER_OTLP_TRACES_CLIENT_CERTIFICATE", &client.certificate),
            ("OTEL_EXPORTER_OTLP_TRACES_CLIENT_KEY", &client.key),
        ];
        serve_one_call(&endpoint, &variables).await;
        assert_eq!(received(&collector), (true, false), "{protocol}");
    }
}

#[tokio::test]
async fn certificates_that_cannot_work_stop_the_start() {
    let own = SelfSigned::for_loopback();
    let (_collector, endpoint) = collector_with_tls("http/protobuf", &own, None).await;
    for (variable, complaint) in [("CERTIFICATE", "has no PEM certificate"), ("CLIENT_KEY", "need each other")] {
        let mut command = program();
        command.arg("mcp").env("OTEL_EXPORTER_OTLP_ENDPOINT", &endpoint);
        let output = output_of(command.env(format!("OTEL_EXPORTER_OTLP_{variable}"), &own.key), b"").await;
        assert!(output.code != 0 && output.stderr.contains(complaint), "{output:?}");
    }
}

#[tokio::test]
async fn the_probe_accepts_a_certificate_like_openssls_default_only_if_it_was_given_that_one() {
    // Like that of `openssl req -x509`, it is an authority and names no host.
    let mut parameters = CertificateParams::default();
    parameters.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    let (own, other) = (SelfSigned::new(&parameters), SelfSigned::new(&parameters));
    parameters.not_after = rcgen::date_time_ymd(2001, 1, 1);
    let expired = SelfSigned::new(&parameters);
    let misnamed = SelfSigned::new(&CertificateParams::new(["elsewhere.test".into()]).unwrap());

    for (served, trusted, code) in
        [(&own, &own, 0), (&own, &other, 1), (&expired, &expired, 1), (&misnamed, &misnamed, 1)]
    {
        let server = Served::start(&[
            ("SEARCH_AGGREGATOR_TLS_CERT", &served.certificate),
            ("SEARCH_AGGREGATOR_TLS_KEY", &served.key),
        ])
        .await;
        let output =
            run(&["health", "--grpc-addr", &server.grpc.to_string(), "--tls-ca", &trusted.certificate], "").await;
        assert_eq!(output.code, code, "{output:?}");
    }
}

#[tokio::test]
async fn an_empty_variable_counts_as_unset() {
    let help = run(&["serve", "--help"], "").await.stdout;
    let words = help.split(|c: char| !c.is_ascii_uppercase() && c != '_');
    let mut variables: Vec<_> = words
        .filter(|word| word.starts_with("SEARCH_AGGREGATOR_") && !word.ends_with("_ADDR"))
        .map(|name| (name, ""))
        .collect();
    assert!(variables.contains(&("SEARCH_AGGREGATOR_CONFIG", "")) && variables.len() > 10, "{help}");
    variables.extend([("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", ""), ("OTEL_SDK_DISABLED", "")]);

    let (collector, endpoint) = Collector::start("http/protobuf").await;
    assert_eq!(serve_one_call(&endpoint, &variables).await, Vec::<Value>::new());
    assert_eq!(received(&collector), (true, true));
}
