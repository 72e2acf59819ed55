//! A push over SSH. It takes two runs of the command, so that none waits on the host for a card:
//! one lists the refs, and one takes the push. Each update names the id that it replaces.

use std::sync::Arc;

use bytes::Bytes;
use esclusa_git::{Advertisement, end_of_section};
use esclusa_protocol::{Body, Input, Refusal};
use tokio::sync::mpsc;

use super::{LARGEST_LISTING, gather, rejection, unreadable};
use crate::{
    Permit, Stream,
    body::Rest,
    execute::{Exit, Feeding, Printed},
    ssh::Remote,
    submit::refusal,
};

impl Remote<'_> {
    pub(crate) async fn push(&self, mut input: Stream) -> Result<Exit, Refusal> {
        let case = self.session.case();
        let id = case.id.clone();
        let permit = case.clear(self.action(Input::Whole, Body::none()), Rest::Nothing).await?;
        let feeding = Feeding { says_nothing_to_git: true, ..Feeding::default() };
        let (exit, listed) = self.after_listing(permit, feeding).await?;
        if !matches!(exit, Exit::Status(0)) {
            return Ok(exit);
        }
        let listing =
            Advertisement::parse(&listed).map_err(|why| refusal(&id, unreadable(why), None))?;
        drop(listed);
        let _ = self.output.send(Printed::Out(listing.for_client().into())).await;

        let Some(read) = gather::push(self.session, &mut input, Some(Arc::new(listing))).await
        else {
            return Ok(exit);
        };
        let (commands, case, body, rest) = read;
        match (case.clear(self.action(Input::Whole, body), rest).await, commands) {
            (Ok(permit), _) => Ok(self.after_listing(permit, Feeding::default()).await?.0),
            (Err(refusal), Some(commands)) => {
                let _ = self.output.send(Printed::Out(rejection(&commands, &refusal))).await;
                Ok(exit)
            }
            (Err(refusal), None) => Err(refusal),
        }
    }

    /// Passes on what the command prints after its list of refs, and returns that list.
    async fn after_listing(
        &self,
        permit: Permit,
        feeding: Feeding<'_>,
    ) -> Result<(Exit, Vec<u8>), Refusal> {
        let (output, mut printed) = mpsc::channel(4);
        let running = async move { permit.run(self.session, feeding, &output).await };
        let passing = async move {
            let (mut listed, mut ended) = (Vec::new(), false);
            while let Some(mut next) =
                printed.recv().await.filter(|_| listed.len() as u64 <= LARGEST_LISTING)
            {
                if let (Printed::Out(bytes), false) = (&mut next, ended) {
                    listed.extend_from_slice(&std::mem::take(bytes));
                    // The list ends a write of the server's, so it need not be read at every piece.
                    let end = listed
                        .windows(4)
                        .next_back()
                        .filter(|last| last == b"0000")
                        .and_then(|_| end_of_section(&listed).ok()?);
                    let Some(end) = end else { continue };
                    (*bytes, ended) = (Bytes::from(listed.split_off(end)), true);
                }
                let _ = self.output.send(next).await;
            }
            listed
        };
        let (exit, listed) = tokio::join!(running, passing);
        Ok((exit?, listed))
    }
}
