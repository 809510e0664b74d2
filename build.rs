//! Compiles `proto/` in pure Rust, so a build needs no `protoc`.

use std::{env, error::Error, fs, path::Path};

use prost::Message;

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo:rerun-if-changed=proto");
    let files = protox::compile(["search_aggregator/v1/search_aggregator.proto"], ["proto"])?;
    let descriptor = Path::new(&env::var("OUT_DIR")?).join("descriptor.bin");
    fs::write(descriptor, files.encode_to_vec())?;
    tonic_prost_build::configure()
        .build_transport(false)
        .btree_map(".")
        .boxed(".search_aggregator.v1.Start.options")
        .compile_fds(files)?;
    Ok(())
}
