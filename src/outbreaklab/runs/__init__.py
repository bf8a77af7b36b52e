"""Running a job, and recording its folder."""
