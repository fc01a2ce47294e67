//! The `reviewer` check: a second model's opinion of the program.

use super::{Check, CheckInput, Review, ReviewerModel};
use abacist_types::{Result, shorten};
use async_trait::async_trait;

pub(super) struct Reviewer;

#[async_trait]
impl Check for Reviewer {
    fn name(&self) -> &'static str {
        "reviewer"
    }

    async fn examine(
        &self,
        input: &CheckInput,
        model: &mut dyn ReviewerModel,
    ) -> Result<Option<String>> {
        let said = match model.review(&input.program, &input.value).await? {
            Review::Skipped => return Ok(None),
            Review::Unfinished => return Ok(Some("the reviewer reached no verdict".into())),
            Review::Said(said) => said,
        };
        let objects = said.rfind("WRONG") > said.rfind("RIGHT");
        if !objects {
            return Ok(None);
        }
        let one_line = said.split_whitespace().collect::<Vec<_>>().join(" ");
        Ok(Some(format!("the reviewer says: {}", shorten(&one_line, 300))))
    }
}
