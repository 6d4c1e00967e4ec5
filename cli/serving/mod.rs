//! The commands that serve models and manage their versions.

mod dashboard;
mod demo;
mod serve;
mod versions;

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Shows four made-up banks catching more fraud together than alone
    Demo(demo::Arguments),
    /// Answers scoring calls over gRPC and HTTP
    #[command(after_help = "Examples:
  jam serve fraud.jam
  jam serve --credentials north/site.pem --name fraud --state copies")]
    Serve(Box<serve::Arguments>),
    /// Lists, promotes, rolls back and downloads the versions of a coordinator's models
    #[command(after_help = "Examples:
  jam models --credentials hub/admin.pem
  jam models promote fraud 3 --credentials hub/admin.pem")]
    Models(Box<versions::Arguments>),
    /// Lets a browser on this machine see a coordinator's dashboard
    Dashboard(dashboard::Arguments),
}

impl Command {
    pub fn run(self) -> anyhow::Result<()> {
        match self {
            Self::Dashboard(arguments) => arguments.run(),
            Self::Demo(arguments) => arguments.run(),
            Self::Models(arguments) => arguments.run(),
            Self::Serve(arguments) => arguments.run(),
        }
    }
}
