# The release recipe. Whatever it leaves out has the defaults, which suit the compact preset.
minutes: 20
data: {follow: 40000}
