//! Who a request is from.

use std::collections::{HashMap, HashSet};

use anyhow::{Context, bail, ensure};
use http::{HeaderMap, header::AUTHORIZATION};
use sha2::{Digest, Sha256};

use super::{Settings, connections::Peer};
use crate::{
    ground::{Error, Result, Tenant},
    startup::files,
};

/// Tokens are looked up by digest, so the time that a look-up takes tells nothing of any token.
type TokenDigest = [u8; 32];

pub struct Access {
    tokens: HashMap<TokenDigest, Tenant>,
    needs_certificate: bool,
}

impl Access {
    pub fn new(settings: &Settings) -> anyhow::Result<Self> {
        let tokens = match &settings.token_file {
            Some(path) => parse_tokens(&files::read_text(path)?).with_context(|| path.display().to_string())?,
            None => HashMap::new(),
        };
        Ok(Self { tokens, needs_certificate: settings.tls_client_ca.is_some() })
    }

    pub fn tenants(&self) -> HashSet<&str> {
        self.tokens.values().map(Tenant::name).collect()
    }

    pub fn is_guarded(&self) -> bool {
        self.needs_certificate || !self.tokens.is_empty()
    }

    pub fn tenant(&self, headers: &HeaderMap, peer: Peer) -> Result<Tenant> {
        if self.needs_certificate && !peer.has_certificate {
            return Err(Error::Unauthenticated("a client certificate is required"));
        }
        if self.tokens.is_empty() {
            return Ok(Tenant::default());
        }
        let credentials = headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
        let Some((_, token)) = credentials.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")) else {
            return Err(Error::Unauthenticated("send the header \"authorization: Bearer TOKEN\""));
        };
        let found = self.tokens.get(&TokenDigest::from(Sha256::digest(token.trim())));
        found.cloned().ok_or(Error::Unauthenticated("the bearer token is not known"))
    }
}

/// An error never quotes its line, which holds a secret.
fn parse_tokens(text: &str) -> anyhow::Result<HashMap<TokenDigest, Tenant>> {
    let mut tokens = HashMap::new();
    for (line, number) in
        text.lines().zip(1..).filter(|(line, _)| !line.trim().is_empty() && !line.trim().starts_with('#'))
    {
        let [tenant, token] = line.split_whitespace().collect::<Vec<_>>()[..] else {
            bail!("line {number}: expected a tenant, a space and a token");
        };
        ensure!(token.bytes().all(|byte| byte.is_ascii_graphic()), "line {number}: a token must be printable ASCII");
        let owner = tokens.entry(Sha256::digest(token).into()).or_insert_with(|| Tenant::new(tenant));
        ensure!(owner.name() == tenant, "line {number}: another tenant has this token");
    }
    ensure!(!tokens.is_empty(), "the file has no tokens");
    Ok(tokens)
}
