//! The `jam` command. It parses flags and prints results, and knows no algorithms.

mod cluster;
mod data;
mod duration;
mod flags;
mod models;
mod output;
mod paths;
mod print;
mod registry;
mod serving;
mod streams;
mod threads;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Trains one classifier across sites that cannot pool their rows. Start with `jam demo`.
#[derive(Parser)]
#[command(name = "jam", version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    #[command(flatten)]
    Cluster(cluster::Command),
    #[command(flatten)]
    Data(data::Command),
    #[command(flatten)]
    Models(models::Command),
    #[command(flatten)]
    Serving(serving::Command),
    #[command(flatten)]
    Streams(streams::Command),
    /// Prints a script that makes a shell complete jam's commands and flags
    #[command(after_help = "Examples:\n  jam completions bash > ~/.local/share/bash-completion/completions/jam\n  \
        jam completions fish > ~/.config/fish/completions/jam.fish")]
    Completions { shell: clap_complete::Shell },
}

/// A mistake in the call that clap cannot see. It ends the program with status 2.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct WrongCall(pub String);

fn print_completions(shell: clap_complete::Shell) -> anyhow::Result<()> {
    // The generator panics if a write fails, as it does on a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), "jam", &mut script);
    print::print_text(&String::from_utf8(script)?)
}

fn main() -> ExitCode {
    let outcome = match Arguments::parse().command {
        Command::Cluster(command) => command.run(),
        Command::Data(command) => command.run(),
        Command::Models(command) => command.run(),
        Command::Serving(command) => command.run(),
        Command::Streams(command) => command.run(),
        Command::Completions { shell } => print_completions(shell),
    };
    let Err(error) = outcome else { return ExitCode::SUCCESS };
    // A reader such as `head` has all that it wanted.
    if output::io_error_in(&error).is_some_and(|error| error.kind() == std::io::ErrorKind::BrokenPipe) {
        return ExitCode::SUCCESS;
    }
    eprintln!("error: {error:#}");
    let has_wrong_options = matches!(error.downcast_ref(), Some(jam_api::Error::Options(_)));
    ExitCode::from(if has_wrong_options || error.is::<WrongCall>() || error.is::<jam_learn::SpecError>() {
        2
    } else {
        1
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check_examples(command: &clap::Command) {
        let help = command.get_after_help().map(ToString::to_string).unwrap_or_default().replace("\\\n", "");
        let calls = help.split(['\n', '|', '>']).map(str::trim).filter(|call| call.starts_with("jam "));
        let calls: Vec<&str> = calls.collect();
        assert!(calls.iter().any(|call| call.contains(command.get_name())), "{command} has no example");
        for call in calls {
            if let Err(error) = Arguments::try_parse_from(call.split_whitespace()) {
                panic!("{call}: {error}");
            }
        }
        command.get_subcommands().for_each(check_examples);
    }

    /// Flags are added only to the command that is called, which saves every process a millisecond.
    fn with_flags() -> clap::Command {
        let mut whole = Arguments::command().disable_help_subcommand(true);
        whole.build();
        whole
    }

    #[test]
    fn every_command_has_examples_that_parse() {
        with_flags().get_subcommands().filter(|command| !command.is_hide_set()).for_each(check_examples);
    }

    #[test]
    fn no_doc_comment_on_a_struct_of_flags_replaces_what_a_command_is_about() {
        for (bare, whole) in Arguments::command().get_subcommands().zip(with_flags().get_subcommands()) {
            assert_eq!((bare.get_about(), bare.get_long_about()), (whole.get_about(), whole.get_long_about()));
        }
    }
}
