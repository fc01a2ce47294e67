use abacist_toolchain::{Cache, CondaEnvironment};
use abacist_types::{Observer, content_hash};
use serde_json::json;
use std::fs;
use wiremock::{Mock, MockServer, ResponseTemplate, matchers::path};

const TOOL: CondaEnvironment =
    CondaEnvironment { name: "tool", specs: &["tool 1.*"], added: &[], prefix: "/opt/tool" };
const PACKAGE: &str = "/mirror/noarch/tool-1.0-0.tar.bz2";

async fn mirror() -> (MockServer, Cache, tempfile::TempDir) {
    let mut record = json!({"name": "tool", "version": "1.0", "build": "0", "build_number": 0, "subdir": "noarch", "depends": []});
    let paths = json!({"paths_version": 1, "paths": [
        {"_path": "where", "path_type": "hardlink", "file_mode": "text", "prefix_placeholder": "/placeholder"}
    ]});
    let mut archive =
        tar::Builder::new(bzip2::write::BzEncoder::new(Vec::new(), Default::default()));
    for (name, text) in [
        ("info/index.json", record.to_string()),
        ("info/paths.json", paths.to_string()),
        ("where", "/placeholder".into()),
    ] {
        let mut header = tar::Header::new_gnu();
        header.set_size(text.len() as u64);
        header.set_mode(0o600);
        archive.append_data(&mut header, name, text.as_bytes()).unwrap();
    }
    let package = archive.into_inner().unwrap().finish().unwrap();
    (record["size"], record["sha256"]) = (package.len().into(), content_hash(&package).into());
    let index = json!({"packages": {"tool-1.0-0.tar.bz2": record}});
    let server = MockServer::start().await;
    for (route, body) in
        [(PACKAGE, package), ("/mirror/noarch/repodata.json", index.to_string().into())]
    {
        Mock::given(path(route))
            .respond_with(ResponseTemplate::new(200).set_body_bytes(body))
            .mount(&server)
            .await;
    }
    let folder = tempfile::tempdir().unwrap();
    let conda_mirror = format!("{}/mirror", server.uri()).parse().ok();
    (
        server,
        Cache { root: folder.path().into(), conda_mirror, observer: Observer::silent() },
        folder,
    )
}

/// Whether this call was the one that installed it.
async fn install(cache: &Cache) -> bool {
    TOOL.stage(cache).await.unwrap().map(|staging| staging.commit().unwrap()).is_some()
}

async fn package_fetches(server: &MockServer) -> usize {
    server
        .received_requests()
        .await
        .unwrap()
        .iter()
        .filter(|request| request.url.path() == PACKAGE)
        .count()
}

#[tokio::test]
async fn two_commands_install_once_and_later_ones_need_no_network() {
    let (server, cache, _folder) = mirror().await;
    assert_eq!(tokio::join!(install(&cache), install(&cache)), (true, false));
    assert_eq!(package_fetches(&server).await, 1);
    let file = TOOL.folder(&cache).join("where");
    assert_eq!(fs::read_to_string(&file).unwrap(), "/opt/tool");
    assert_eq!(
        std::os::unix::fs::PermissionsExt::mode(&fs::metadata(file).unwrap().permissions()) & 0o777,
        0o644
    );
    server.reset().await;
    assert!(!install(&cache).await);
    assert!(server.received_requests().await.unwrap().is_empty());
}

#[tokio::test]
async fn an_unfinished_installation_is_never_used_and_keeps_its_downloads() {
    let (server, cache, _folder) = mirror().await;
    let staging = TOOL.stage(&cache).await.unwrap().unwrap();
    let content = staging.content();
    drop(staging);
    assert!(!content.exists() && !TOOL.folder(&cache).exists());
    // As a command that was killed would leave it.
    fs::create_dir_all(&content).unwrap();
    fs::write(content.join("half-written"), "").unwrap();
    assert!(install(&cache).await);
    assert!(!TOOL.folder(&cache).join("half-written").exists());
    assert_eq!(package_fetches(&server).await, 1);
}
