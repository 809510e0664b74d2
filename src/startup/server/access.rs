//! Who a request is from.

use anyhow::{Context, bail, ensure};
use http::{HeaderMap, header::AUTHORIZATION};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use super::{Settings, connections::Peer};
use crate::{
    ground::{Error, Result, Tenant},
    startup::files,
};

/// Digests are of one length, so comparing them tells nothing of a token's.
type TokenDigest = [u8; 32];

pub struct Access {
    tokens: Vec<(TokenDigest, Tenant)>,
    needs_certificate: bool,
}

impl Access {
    pub fn new(settings: &Settings) -> anyhow::Result<Self> {
        let tokens = match &settings.token_file {
            Some(path) => parse_tokens(&files::read_text(path)?).with_context(|| path.display().to_string())?,
            None => Vec::new(),
        };
        Ok(Self { tokens, needs_certificate: settings.tls_client_ca.is_some() })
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
        let given = Sha256::digest(token.trim());
        // Every token is compared, wherever the match is.
        let found = self
            .tokens
            .iter()
            .fold(None, |found, (known, tenant)| if known.ct_eq(&given).into() { Some(tenant) } else { found });
        found.cloned().ok_or(Error::Unauthenticated("the bearer token is not known"))
    }
}

/// An error never quotes its line, which holds a secret.
fn parse_tokens(text: &str) -> anyhow::Result<Vec<(TokenDigest, Tenant)>> {
    let mut tokens: Vec<(TokenDigest, Tenant)> = Vec::new();
    for (line, number) in
        text.lines().zip(1..).filter(|(line, _)| !line.trim().is_empty() && !line.trim().starts_with('#'))
    {
        let [tenant, token] = line.split_whitespace().collect::<Vec<_>>()[..] else {
            bail!("line {number}: expected a tenant, a space and a token");
        };
        ensure!(token.bytes().all(|byte| byte.is_ascii_graphic()), "line {number}: a token must be printable ASCII");
        let (digest, tenant) = (Sha256::digest(token).into(), Tenant::new(tenant));
        ensure!(
            tokens.iter().all(|(known, owner)| *known != digest || *owner == tenant),
            "line {number}: another tenant has this token"
        );
        tokens.push((digest, tenant));
    }
    ensure!(!tokens.is_empty(), "the file has no tokens");
    Ok(tokens)
}
