//! Named clients, their rights, and TLS.

mod exchange;
mod granting;
mod revoking;
mod rights;
mod tls;

use std::fs;
use std::path::Path;
use std::time::Duration;

use diarchy::client::{Access, Client, Conversation, Links, Routes, boot_time};
use diarchy::protocol::NodeId;
use diarchy::service::{Request, Response};

use crate::harness::{Cluster, Finished, PATIENCE, Process, diarchy, eventually};
use crate::monitoring::web::Answer;

/// Each method takes a client's name, which is also that of its folder.
impl Cluster {
    /// `rights` may be followed by more words.
    #[track_caller]
    fn grant(&self, name: &str, rights: &str) {
        self.operate_until_done(&format!("access grant init {name} --into {name} --may {rights}"));
    }

    #[track_caller]
    fn revoke(&self, name: &str) {
        self.operate_until_done(&format!("access revoke init {name}"));
    }

    /// `DIR` in `words` stands for the folder.
    fn spawn_as(&self, name: &str, words: &str) -> Process {
        let mut command = diarchy(words.replace("DIR", name).split(' '));
        command.current_dir(self.path(""));
        Process::spawn(command)
    }

    #[track_caller]
    fn run_as(&self, name: &str, words: &str) -> Finished {
        self.spawn_as(name, words).finish()
    }

    #[track_caller]
    fn submit_as(&self, name: &str, lines: &str) -> Finished {
        self.spawn_as(name, "submit DIR").write(lines).finish()
    }

    fn client_as(&self, name: &str) -> Client {
        Client::connect(self.path(name)).unwrap().with_timeout(PATIENCE)
    }

    fn bearer(&self, name: &str) -> String {
        let token = fs::read_to_string(self.path(name).join("http.token")).unwrap();
        format!("Authorization: Bearer {}\r\n", token.trim())
    }

    /// Asks a1, and again for as long as it says to.
    #[track_caller]
    fn call_as(&self, name: &str, request: &str, headers: &str, body: &str) -> Answer {
        let headers = self.bearer(name) + headers;
        eventually(request, || {
            Some(self.http("a1", request, &headers, body.as_bytes())).filter(|it| it.status != 503)
        })
    }
}

/// The first answer to a request that the library would never make.
fn ask(folder: &Path, request: Request) -> Response {
    struct Question(Routes, Option<Request>, Option<Response>);
    impl Conversation for Question {
        fn routes(&mut self) -> &mut Routes {
            &mut self.0
        }

        fn next_request(
            &mut self,
            _: Duration,
            _: &dyn Fn(NodeId) -> bool,
        ) -> Option<(NodeId, Request)> {
            Some((self.0.linked().first()?, self.1.take()?))
        }

        fn on_response(&mut self, _: Duration, _: NodeId, response: Response) {
            self.2 = Some(response);
        }
    }
    let (access, poll) = (Access::client(folder).unwrap(), mio::Poll::new().unwrap());
    let mut links = Links::new(&access, poll.registry(), mio::Token(0), || ()).unwrap();
    let mut question = Question(access.routes(), Some(request), None);
    eventually("it is answered", || {
        links.receive(boot_time());
        links.exchange(boot_time(), &mut question);
        links.transmit(boot_time());
        question.2.take()
    })
}
